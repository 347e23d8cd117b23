"""httpx transports that choose a proxy for each request, and trust the user's authorities.

httpx's own handling of the variables sends loopback to the proxy, and ignores Claude Code's
certificates. Import this module late, because httpx is slow to import.
"""

import os
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Generic, TypeVar

import httpx

from shepherd.domain.errors import BadInput
from shepherd.system import proxies, trust_store

_Inner = TypeVar("_Inner", httpx.HTTPTransport, httpx.AsyncHTTPTransport)


def proxy_for(url: str) -> proxies.Proxy | None:
    """Return this process's proxy for a URL. On macOS, the system's settings are the default."""
    found = urllib.request.getproxies()
    return proxies.for_url({f"{scheme}_proxy": value for scheme, value in found.items()}, url)


def tls_context() -> ssl.SSLContext:
    return trust_store.client_context(trust_store.paths(os.environ), httpx.create_ssl_context())


class _Routes(Generic[_Inner]):
    def __init__(self, kind: type[_Inner], proxy_plain_http: bool) -> None:
        self._kind: type[_Inner] = kind
        self._proxy_plain_http = proxy_plain_http
        self.opened: dict[proxies.Proxy | None, _Inner] = {}

    @contextmanager
    def route(self, url: httpx.URL) -> Iterator[_Inner]:
        """Yield the transport for a URL. A failure is an httpx error that names the proxy."""
        try:
            may_proxy = url.scheme == "https" or self._proxy_plain_http
            proxy = proxy_for(str(url)) if may_proxy else None
        except BadInput as error:
            raise httpx.ProxyError(str(error)) from None
        if proxy not in self.opened:
            through = self._for_httpx(proxy) if proxy else None
            self.opened[proxy] = self._kind(verify=self._tls, proxy=through)
        refusals: tuple[type[Exception], ...] = (httpx.ProxyError,)
        if proxy and proxy.is_socks:
            from socksio import SOCKSError

            refusals += (SOCKSError,)  # httpx lets this through if the answer is not SOCKS.
        try:
            yield self.opened[proxy]
        except refusals as error:
            raise httpx.ProxyError(f"the proxy {proxy} refused: {error}") from None
        except httpx.ConnectError as error:
            if proxy is None:
                raise
            raise httpx.ConnectError(f"{error}, through the proxy {proxy}") from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context()

    def _for_httpx(self, proxy: proxies.Proxy) -> httpx.Proxy:
        if proxy.scheme.startswith("socks4"):
            raise httpx.ProxyError(f"the proxy {proxy} is SOCKS4. Give its address as socks5://")
        # httpx always has a SOCKS proxy look the name up, and older versions know only `socks5`.
        url = proxy.url.replace("socks5h:", "socks5:", 1)
        return httpx.Proxy(url, ssl_context=self._tls if proxy.scheme == "https" else None)


class Transport(httpx.BaseTransport):
    """Plain HTTP bypasses any proxy, which would see the request's token."""

    def __init__(self) -> None:
        self._routes = _Routes(httpx.HTTPTransport, proxy_plain_http=False)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        with self._routes.route(request.url) as transport:
            return transport.handle_request(request)

    def close(self) -> None:
        for transport in self._routes.opened.values():
            transport.close()


class AsyncTransport(httpx.AsyncBaseTransport):
    """Like `Transport`. Set ``proxy_plain_http`` only for requests that carry no token."""

    def __init__(self, *, proxy_plain_http: bool = False) -> None:
        self._routes = _Routes(httpx.AsyncHTTPTransport, proxy_plain_http)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        with self._routes.route(request.url) as transport:
            return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._routes.opened.values():
            await transport.aclose()
