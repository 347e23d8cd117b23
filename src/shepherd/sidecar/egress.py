"""The only way out of an autonomous agent's network: an HTTP proxy with an allowlist."""

import asyncio
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import h11
import msgspec

from shepherd.domain import allowlist
from shepherd.domain.allowlist import Endpoint
from shepherd.domain.errors import BadInput, Forbidden, ShepherdError
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.peers import READ_BYTES, Peer, forwarded_headers, relay, tunnel
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Connection, Kind

_CONNECT_TIMEOUT_S = 15


class Unreachable(ShepherdError):
    status = 502


class Egress:
    def __init__(self, allowed: list[str], spool: Spool, admission: Admission) -> None:
        self.allowed = allowed
        self._spool, self._admission = spool, admission

    async def serve(self, client: Peer, request: h11.Request) -> None:
        wanted, onward = read_request(request)
        upstream = await self._open(wanted)
        try:
            if onward:
                await relay(client, upstream, onward)
            else:
                await client.next_event()  # The end of the CONNECT request.
                await client.send(h11.Response(status_code=200, headers=[]))
                await tunnel(client, upstream)
        finally:
            upstream.writer.close()

    async def forward(self, client: Peer, port: int) -> None:
        """Join a listed port of the sandbox's loopback to the same port of the host's."""
        upstream = await self._open(Endpoint("127.0.0.1", port))
        try:
            await tunnel(client, upstream)
        finally:
            upstream.writer.close()

    async def _open(self, wanted: Endpoint) -> Peer:
        self._admission.count_connection()
        # An unlisted name is not even looked up: the DNS query could leak data.
        if not allowlist.allows(self.allowed, wanted):
            raise self._refuse(wanted, None)
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                reader, writer = await _connect(await self._addresses(wanted), wanted.port)
        except OSError as error:
            why = str(error) or "timed out"
            self._log(Connection(*wanted, result="failed", error=why))
            raise Unreachable(f"{wanted} is allowed, but could not be reached: {why}") from None
        self._log(Connection(*wanted, result="allowed"))
        return Peer(reader, writer, is_client=False)

    async def _addresses(self, wanted: Endpoint) -> list[str]:
        """Resolve the name once and use only those addresses, which prevents DNS rebinding."""
        found = await asyncio.get_running_loop().getaddrinfo(*wanted, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(allowlist.canonical_address(str(e[4][0])) for e in found))
        usable = [
            address
            for address in addresses
            if allowlist.is_public(address)
            or allowlist.allows(self.allowed, Endpoint(address, wanted.port))
        ]
        if not usable:
            raise self._refuse(wanted, min(addresses, key=lambda address: ":" in address))
        return usable

    def _refuse(self, wanted: Endpoint, private_address: str | None) -> Forbidden:
        self._log(Connection(*wanted, result="refused", private_address=private_address))
        what = (
            f"{wanted} is at the private address {private_address}, which"
            if private_address
            else wanted
        )
        return Forbidden(
            f"{what} is not on this sandbox's allowlist. Shepherd has shown that to the user, "
            "who can allow it. Go on with other work, or try again later."
        )

    def _log(self, connection: Connection) -> None:
        self._spool.append(Kind.CONNECTION, msgspec.json.encode(connection))


def read_request(request: h11.Request) -> tuple[Endpoint, h11.Request | None]:
    """Return where a proxy request leads and, unless it is a CONNECT, what to send there."""
    try:
        target = request.target.decode("ascii")
        if request.method == b"CONNECT":
            return allowlist.endpoint(target), None
        parts = urlsplit(target)
        if parts.scheme != "http":
            raise ValueError(parts.scheme)
        wanted = allowlist.endpoint(parts.netloc, 80)
    except ValueError:
        raise BadInput(
            "This proxy takes `CONNECT host:port`, or a whole http:// address."
        ) from None
    # The agent's own `Host` could name another site on the same server.
    headers = [(b"host", parts.netloc.encode()), *forwarded_headers(request.headers)]
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return wanted, h11.Request(method=request.method, target=path, headers=headers)


async def _connect(
    addresses: list[str], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    *others, last = addresses
    for address in others:
        with suppress(OSError):
            opening = asyncio.open_connection(address, port, limit=READ_BYTES)
            return await asyncio.wait_for(opening, _CONNECT_TIMEOUT_S / len(addresses))
    return await asyncio.open_connection(last, port, limit=READ_BYTES)
