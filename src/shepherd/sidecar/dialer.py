"""Opens the sidecar's outgoing connections, directly or through the user's proxy."""

import asyncio
import base64
import importlib
import socket
import ssl
from collections.abc import Iterable
from functools import cached_property

import h11

from shepherd.sidecar.peers import READ_BYTES
from shepherd.system import trust_store
from shepherd.system.proxies import Proxy, authority

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ProxyRefused(ConnectionError):
    """The text never quotes the proxy's answer, which may repeat the login that it was sent."""


class Dialer:
    def __init__(self, ca_paths: list[str], proxies: Iterable[Proxy | None]) -> None:
        """``proxies`` are all that will be used, so that what they need is imported now."""
        self._ca_paths = ca_paths
        if any(proxy and proxy.is_socks for proxy in proxies):
            importlib.import_module("python_socks.async_.asyncio")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return trust_store.client_context(self._ca_paths)

    async def open(self, host: str, port: int, via: Proxy | None, *, tls: bool = False) -> Streams:
        """Return a connection to the host itself. Raises OSError if there is none."""
        if via is None:
            reader, writer = await asyncio.open_connection(host, port, limit=READ_BYTES)
        elif via.is_socks:
            tunnel = await _socks_tunnel(via, host, port)
            reader, writer = await asyncio.open_connection(sock=tunnel, limit=READ_BYTES)
        else:
            reader, writer = await self.open_proxy(via)
        try:
            if via and not via.is_socks:
                await _request_tunnel(reader, writer, via, authority(host, port))
            if tls:
                await writer.start_tls(self._tls, server_hostname=host)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def open_proxy(self, proxy: Proxy) -> Streams:
        try:
            return await self.open(proxy.host, proxy.port, None, tls=proxy.scheme == "https")
        except OSError as error:
            raise ConnectionError(f"no connection to the proxy {proxy}: {error}") from None


def basic_login(username: str, password: str) -> bytes:
    return b"Basic " + base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape"))


async def _request_tunnel(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, proxy: Proxy, target: str
) -> None:
    http, headers = h11.Connection(h11.CLIENT), [(b"Host", target.encode("idna"))]
    if proxy.has_login:
        headers.append((b"Proxy-Authorization", basic_login(proxy.username, proxy.password)))
    try:
        writer.write(
            http.send(h11.Request(method="CONNECT", target=headers[0][1], headers=headers))
        )
        http.receive_data(await reader.readuntil(b"\r\n\r\n"))  # What follows is the host's.
        answer = http.next_event()
    except (EOFError, asyncio.LimitOverrunError, h11.ProtocolError):
        answer = None
    if not isinstance(answer, h11.Response):
        raise ConnectionError(f"the proxy {proxy} gave no HTTP answer. Check its scheme and port")
    if answer.status_code == 407:
        raise ConnectionError(
            f"the proxy {proxy} answered 407. Put a valid name and password in its address"
        )
    if answer.status_code >= 300:
        raise ProxyRefused(f"the proxy {proxy} answered {answer.status_code}")


async def _socks_tunnel(proxy: Proxy, host: str, port: int) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy as SocksProxy

    kind = ProxyType.SOCKS4 if proxy.scheme.startswith("socks4") else ProxyType.SOCKS5
    login, remote_dns = (proxy.username, proxy.password), proxy.scheme != "socks4"
    try:
        return await SocksProxy(kind, proxy.host, proxy.port, *login, remote_dns).connect(
            host, port
        )
    except (ProxyError, ValueError) as error:
        why = error if isinstance(error, ProxyError) else "its login must be ASCII"
        raise ProxyRefused(f"the proxy {proxy} refused: {why}") from None
