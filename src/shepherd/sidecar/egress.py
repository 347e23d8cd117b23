"""The only way out of an autonomous agent's network: a web proxy with an allowlist."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec

from shepherd.domain import allowlist
from shepherd.domain.allowlist import Endpoint
from shepherd.domain.errors import Forbidden
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.dialer import Dialer, ProxyRefused
from shepherd.sidecar.peers import Peer, tunnel
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.web_proxy import CONNECT_TIMEOUT_S, Unreachable, Upstream, WebProxy
from shepherd.sidecar.web_proxy import read_request as read_request
from shepherd.sidecar.wire import Connection, Kind
from shepherd.system import proxies
from shepherd.system.proxies import Proxy

_LOOKUP_TIMEOUT_S = 3  # Behind a proxy, there may be no name server that answers.


class Egress(WebProxy):
    def __init__(
        self,
        allowed: list[str],
        variables: Mapping[str, str],
        dialer: Dialer,
        spool: Spool,
        admission: Admission,
        newer_allowlist: Callable[[], list[str] | None] = lambda: None,
    ) -> None:
        super().__init__(variables, dialer, None)  # Its port is in the sandbox's own network.
        self.allowed, self._newer_allowlist = allowed, newer_allowlist
        self._spool, self._admission = spool, admission

    async def forward(self, client: Peer, port: int) -> None:
        """Join a listed port of the sandbox's loopback to the same port of the host's."""
        streams, _ = await self._open(Endpoint("127.0.0.1", port), plain=False)
        upstream = Peer(*streams, is_client=False)
        try:
            await tunnel(client, upstream)
        finally:
            upstream.writer.close()

    async def _open(self, wanted: Endpoint, *, plain: bool) -> Upstream:
        self._admission.count_connection()
        if (newer := self._newer_allowlist()) is not None:
            self.allowed = newer
        # An unlisted name is not even looked up: the DNS query could leak data.
        if not allowlist.allows(self.allowed, wanted):
            raise self._refuse(wanted, None)
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                if via := self._proxy_for(wanted, plain):
                    upstream = await self._open_through(via, wanted, plain)
                else:
                    upstream = await self._open_pinned(wanted, await _look_up(*wanted), None)
        except OSError as error:
            why = str(error) or "timed out"
            self._log(Connection(*wanted, result="failed", error=why))
            raise Unreachable(f"{wanted} is allowed, but could not be reached: {why}") from None
        self._log(Connection(*wanted, result="allowed"))
        return upstream

    async def _open_through(self, via: Proxy, wanted: Endpoint, plain: bool) -> Upstream:
        """Give the proxy only a name that the user has listed in full, or a checked address.

        A proxy looks a name up again. Under a wildcard the agent chooses the name, and could
        choose one that then leads to a private address.
        """
        addresses = await _look_up_if_possible(*wanted)
        if any(map(proxies.is_loopback, addresses)):
            return await self._open_pinned(wanted, addresses, None)
        if allowlist.lists_in_full(self.allowed, wanted):
            if private := [a for a in addresses if not self._may_reach(a, wanted.port)]:
                raise self._refuse(wanted, private[0])
            await self._refuse_own_proxy(wanted, addresses)
            return await self._open_by_name(wanted, via, plain)
        if addresses:
            with suppress(ProxyRefused):
                return await self._open_pinned(wanted, addresses, via)
        why = "the proxy needs its name, which must then be listed in full"
        self._log(Connection(*wanted, result="refused", error=why))
        raise Forbidden(f"{wanted} is allowed only by a wildcard, but {why}. Tell the user.")

    async def _open_pinned(self, wanted: Endpoint, found: list[str], via: Proxy | None) -> Upstream:
        """Use only the addresses of one lookup, which prevents DNS rebinding."""
        usable = [address for address in found if self._may_reach(address, wanted.port)]
        if not usable:
            raise self._refuse(wanted, min(found, key=lambda address: ":" in address))
        await self._refuse_own_proxy(wanted, usable)
        *others, last = usable
        for address in others:
            with suppress(OSError):
                async with asyncio.timeout(CONNECT_TIMEOUT_S / len(usable)):
                    return Upstream(await self._dialer.open(address, wanted.port, via))
        return Upstream(await self._dialer.open(last, wanted.port, via))

    def _may_reach(self, address: str, port: int) -> bool:
        return allowlist.is_public(address) or allowlist.allows(
            self.allowed, Endpoint(address, port)
        )

    async def _refuse_own_proxy(self, wanted: Endpoint, addresses: list[str]) -> None:
        """An agent that reached the user's proxy itself could ask it for any host."""
        theirs = {wanted.host, *addresses}
        for proxy in proxies.all_configured(self._variables):
            if proxy.port != wanted.port:
                continue
            own = {proxy.host, *await _look_up_if_possible(proxy.host, proxy.port)}
            both_local = all(any(map(proxies.is_loopback, hosts)) for hosts in (own, theirs))
            if own & theirs or both_local:
                raise ConnectionError("it is the user's proxy, which would lead past the allowlist")

    def _refuse(self, wanted: Endpoint, private_address: str | None) -> Forbidden:
        self._log(Connection(*wanted, result="refused", private_address=private_address))
        what = (
            f"{wanted} is at the private address {private_address}, which"
            if private_address
            else wanted
        )
        return Forbidden(
            f"{what} is not on this sandbox's allowlist. Only the user can allow it. "
            "Go on with other work, or try again later."
        )

    def _log(self, connection: Connection) -> None:
        self._spool.append(Kind.CONNECTION, msgspec.json.encode(connection))


async def _look_up(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(allowlist.canonical_address(str(entry[4][0])) for entry in found))


async def _look_up_if_possible(host: str, port: int) -> list[str]:
    try:
        return await asyncio.wait_for(_look_up(host, port), _LOOKUP_TIMEOUT_S)
    except OSError:
        return []
