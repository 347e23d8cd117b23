"""A sandbox's HTTP proxy. It keeps the login of the user's own proxy outside the sandbox."""

import asyncio
import hmac
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from shepherd.domain import allowlist
from shepherd.domain.allowlist import Endpoint
from shepherd.domain.errors import BadInput, ShepherdError
from shepherd.sidecar.dialer import Dialer, Streams, basic_login
from shepherd.sidecar.peers import Peer, forwarded_headers, relay, tunnel
from shepherd.sidecar.run_folder import proxy_login
from shepherd.system import proxies
from shepherd.system.proxies import Proxy

CONNECT_TIMEOUT_S = 15


class Unreachable(ShepherdError):
    status = 502


class Upstream(NamedTuple):
    streams: Streams
    is_proxy: bool = False  # It is the user's proxy, and takes a request with a whole URL.


class WebProxy:
    """Leads to any host, for a `standard` agent behind a proxy. `Egress` adds the allowlist."""

    def __init__(self, variables: Mapping[str, str], dialer: Dialer, token: str | None) -> None:
        """With a session's ``token`` it asks for a login, since other users can reach the port."""
        self._variables, self._dialer = variables, dialer
        self._login = basic_login(*proxy_login(token)) if token else None

    async def serve(self, client: Peer, request: h11.Request) -> None:
        offered = dict(request.headers).get(b"proxy-authorization", b"")
        if self._login and not hmac.compare_digest(offered, self._login):
            challenge = [("Proxy-Authenticate", 'Basic realm="Shepherd"'), ("Content-Length", "0")]
            await client.send(h11.Response(status_code=407, headers=challenge), h11.EndOfMessage())
            return
        wanted, onward = read_request(request)
        streams, is_proxy = await self._open(wanted, plain=onward is not None)
        upstream = Peer(*streams, is_client=False)
        try:
            if onward:
                await relay(
                    client, upstream, _with_whole_url(onward, wanted) if is_proxy else onward
                )
            else:
                await client.next_event()  # The end of the CONNECT request.
                await client.send(h11.Response(status_code=200, headers=[]))
                await tunnel(client, upstream)
        finally:
            upstream.writer.close()

    async def _open(self, wanted: Endpoint, *, plain: bool) -> Upstream:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                return await self._open_by_name(wanted, self._proxy_for(wanted, plain), plain)
        except OSError as error:
            why = str(error) or "timed out"
            raise Unreachable(f"{wanted} could not be reached: {why}") from None

    def _proxy_for(self, wanted: Endpoint, plain: bool) -> Proxy | None:
        names = proxies.FOR_HTTP if plain else proxies.FOR_CLAUDE
        return proxies.for_host(self._variables, names, *wanted)

    async def _open_by_name(self, wanted: Endpoint, via: Proxy | None, plain: bool) -> Upstream:
        # Many proxies tunnel only to port 443, so plain HTTP goes to them as a request. That is
        # not done with a login: an error page or a TRACE could repeat it to the agent.
        if plain and via and not (via.is_socks or via.has_login):
            return Upstream(await self._dialer.open_proxy(via), is_proxy=True)
        return Upstream(await self._dialer.open(*wanted, via))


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


def _with_whole_url(request: h11.Request, wanted: Endpoint) -> h11.Request:
    """Name the host as Shepherd read it, so that the next proxy cannot read another."""
    target = f"http://{wanted}".removesuffix(":80").encode() + request.target
    return h11.Request(method=request.method, target=target, headers=list(request.headers))
