"""Passes a sandboxed agent's model calls on, with the real key in place of its placeholder."""

import asyncio
import base64
import hmac
import ssl
from urllib.parse import unquote, urlsplit

import h11
import msgspec

from shepherd.domain.errors import Unauthorized
from shepherd.providers.claude import model_access
from shepherd.sidecar.peers import READ_BYTES, Peer, forwarded_headers, relay
from shepherd.sidecar.run_folder import SandboxSpec

_CONNECT_TIMEOUT_S = 30


class ModelProxy:
    def __init__(self, sandbox: SandboxSpec, session_token: str) -> None:
        self._url, self._via = urlsplit(sandbox.model_url), sandbox.model_via_proxy
        self._real = [
            (name.encode(), value.encode()) for name, value in sandbox.model_headers.items()
        ]
        self._placeholder = model_access.placeholder_key(session_token).encode()
        self._tls = None
        if self._url.scheme == "https":
            self._tls = ssl.create_default_context()
            for path in sandbox.model_ca_files:
                self._tls.load_verify_locations(path)
        self._idle: list[Peer] = []  # Kept open, since a TLS handshake costs round trips.

    async def serve(self, client: Peer, request: h11.Request) -> None:
        """Serve a request whose route is one of the model's. No redirect is ever followed."""
        offered = (
            v.removeprefix(b"Bearer ") for k, v in request.headers if k in model_access.KEY_HEADERS
        )
        if not any(hmac.compare_digest(key, self._placeholder) for key in offered):
            raise Unauthorized("Send this agent's own placeholder key.")
        replaced = [*model_access.KEY_HEADERS, *(name for name, _ in self._real)]
        host = self._url.netloc.rpartition("@")[2].encode()
        onward = h11.Request(
            method=request.method,
            target=self._url.path.rstrip("/").encode() + request.target,
            headers=[(b"host", host), *forwarded_headers(request.headers, replaced), *self._real],
        )
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                upstream = await self._connection()
        except (OSError, h11.ProtocolError) as error:
            why = str(error) or "timed out"
            words = f"Shepherd could not reach the model at {host.decode()}: {why}"
            body = {"type": "error", "error": {"type": "api_error", "message": words}}
            await client.respond(502, msgspec.json.encode(body))
            return
        try:
            await relay(client, upstream, onward)
        finally:
            if upstream.start_next():
                self._idle.append(upstream)
            else:
                upstream.writer.close()

    async def _connection(self) -> Peer:
        while self._idle:
            peer = self._idle.pop()
            if not peer.reader.at_eof() and not peer.writer.is_closing():
                return peer
            peer.writer.close()
        reader, writer = await self._open()
        if self._tls:  # A failed handshake closes the connection.
            await writer.start_tls(self._tls, server_hostname=self._url.hostname)
        return Peer(reader, writer, is_client=False)

    async def _open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port = self._url.hostname, self._url.port or (443 if self._tls else 80)
        if self._via and self._tls:
            return await _through_proxy(self._via, f"{host}:{port}")
        return await asyncio.open_connection(host, port, limit=READ_BYTES)


async def _through_proxy(
    url: str, authority: str
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    parts = urlsplit(url if "//" in url else f"http://{url}")
    proxy = Peer(*await asyncio.open_connection(parts.hostname, parts.port or 80), is_client=False)
    headers = [("Host", authority)]
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(login).decode()}"))
    await proxy.send(
        h11.Request(method="CONNECT", target=authority, headers=headers), h11.EndOfMessage()
    )
    answer = await proxy.next_event()
    if not isinstance(answer, h11.Response) or answer.status_code != 200:
        proxy.writer.close()
        raise ConnectionError("the proxy in HTTPS_PROXY refused")
    return proxy.reader, proxy.writer
