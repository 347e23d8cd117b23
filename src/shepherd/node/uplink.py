"""A node's connection to the ingress. Except on loopback, it uses TLS with a pinned certificate."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import BadInput
from shepherd.system import certificates
from shepherd.system.waiting import until_one_ends

CONNECT_TIMEOUT_S = 5


class Uplink:
    """Also proxies the sidecar's connection, so that the sidecar needs no TLS of its own."""

    def __init__(self, env: Mapping[str, str]) -> None:
        if wire.URL_VARIABLE not in env:
            raise BadInput(
                "Only Nomad runs this, for a server. See `shepherd doctor --host nomad`."
            )
        self.url = env[wire.URL_VARIABLE]
        parts = urlsplit(self.url)
        self.tls = None
        if parts.scheme == "https":
            self.tls = certificates.pinned_client_context(env[wire.PIN_VARIABLE])
        self._address = parts.hostname, parts.port or (443 if self.tls else 80)
        self._enabled = asyncio.Event()
        self._transports: set[asyncio.WriteTransport] = set()

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        opening = asyncio.open_connection(*self._address, ssl=self.tls)
        return await asyncio.wait_for(opening, CONNECT_TIMEOUT_S)

    async def listen(self) -> str:
        """Start a proxy to the ingress on loopback, and return its URL."""
        self._server = await asyncio.start_server(self._proxy, "127.0.0.1", 0)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def enable_proxy(self) -> None:
        self._enabled.set()

    def disable_proxy(self) -> None:
        """Abort the proxied connections. After a network partition they would hang for minutes."""
        self._enabled.clear()
        for transport in list(self._transports):
            transport.abort()

    async def _proxy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = [writer.transport]
        with suppress(OSError):
            await self._enabled.wait()
            far_reader, far_writer = await self.connect()
            ends.append(far_writer.transport)
            self._transports.update(ends)
            await until_one_ends(_pump(reader, far_writer), _pump(far_reader, writer))
        self._transports.difference_update(ends)
        for transport in ends:
            transport.close()


async def _pump(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    while data := await source.read(wire.CHUNK_BYTES):
        target.write(data)
        await target.drain()
