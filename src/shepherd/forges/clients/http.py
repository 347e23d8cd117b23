"""A client for one forge's REST API, with serialized requests, pagination and ETag caching."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec

from shepherd.domain.forges import ForgeRefused, ForgeUnavailable
from shepherd.domain.text import one_line
from shepherd.forges.clients.backoff import Backoff

if TYPE_CHECKING:
    import httpx

_Schema = TypeVar("_Schema")

_TIMEOUT_S = 30
_MAX_RESPONSE_BYTES = 32 * 1024**2
_MAX_CACHE_BYTES = 8 * 1024**2
_MAX_PAGES = 50
_MAX_REDIRECTS = 3
_MIN_TOKEN_CHARS = 8  # Redacting a shorter token would also remove ordinary words.


class Dialect(NamedTuple):
    name: str
    headers: dict[str, str]
    page_size: tuple[str, int]  # The query parameter, and its maximum value.
    between_writes_s: float
    token_remedy: str


class _Response(NamedTuple):
    code: int
    headers: Mapping[str, str]
    body: bytes
    next_page: str | None


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


@dataclass(eq=False)
class Api:
    """Its methods raise ForgeUnavailable or ForgeRefused, and never retry a request."""

    _url: str
    _dialect: Dialect
    _find_token: Callable[[], Awaitable[str]]
    _token_retry_s: float  # A rejected token is not reused for this long, to avoid a lockout.

    def __post_init__(self) -> None:
        self._name = f"{self._dialect.name} at {urlsplit(self._url).netloc}"
        self._token: str | None = None
        self._refused = ("", 0.0)
        self._lock, self._written_at = asyncio.Lock(), 0.0
        self._graphql_url = f"{self._url.removesuffix('/v3')}/graphql"
        self._rest_backoff, self._graphql_backoff = Backoff(), Backoff()  # Their limits are apart.
        self._cache: dict[str, _Response] = {}  # An LRU cache, least recently used first.

    async def token(self) -> str:
        token = self._token or await self._find_token()
        if token == self._refused[0] and time.time() < self._refused[1] + self._token_retry_s:
            raise self._token_refused()
        self._token = token
        return token

    async def get(self, path: str, answer_type: type[_Schema]) -> _Schema:
        answer = await self._request("GET", self._url + path)
        return self._read(answer.body, answer_type)

    async def send(self, method: str, path: str, body: dict[str, Any]) -> None:
        await self._request(method, self._url + path, body)

    async def create(self, path: str, body: dict[str, Any], answer_type: type[_Schema]) -> _Schema:
        answer = await self._request("POST", self._url + path, body)
        return self._read(answer.body, answer_type)

    async def graphql(
        self, query: str, variables: Mapping[str, object], data_type: type[_Schema]
    ) -> _Schema:
        """Run a read-only query on GitHub, which reports errors in an answer of status 200."""
        body = {"query": query, "variables": variables}
        answer = await self._request("POST", self._graphql_url, body)
        parsed = self._read(answer.body, _GraphqlBody)
        if parsed.errors and time.time() < self._graphql_backoff.not_before:
            raise self._limited(self._graphql_backoff)
        if parsed.errors:
            reason = _error_message(answer.body)
            raise ForgeRefused(
                f"{self._name} refused a GraphQL query: {reason}. Check what the token may do.", 0
            )
        return self._read(bytes(parsed.data), data_type)

    async def text(self, path: str) -> str:
        """Fetch a file. If it redirects to another host, that host does not get the token."""
        answer = await self._request("GET", self._url + path, allow_other_host=True)
        return answer.body.decode(errors="replace")

    async def pages(
        self,
        path: str,
        item: type[_Schema],
        query: Mapping[str, str] | None = None,
        *,
        under: str | None = None,
        enough: int | None = None,
    ) -> list[_Schema]:
        """Return all items, or at least ``enough``. ``under`` is the list's key in a page."""
        size_name, size = self._dialect.page_size
        page_type: Any = list[item] | None  # type: ignore[valid-type]
        address, found = self._url + path, list[_Schema]()
        url = first = f"{address}?{urlencode({**(query or {}), size_name: size})}"
        for number in range(2, _MAX_PAGES + 2):
            answer = await self._request("GET", url)
            data = answer.body
            if under:
                data = bytes(self._read(data, dict[str, msgspec.Raw]).get(under, b"null"))
            items = self._read(data, page_type) or []
            found += items
            total = answer.headers.get("x-total-count", "")
            # Some of Gitea's lists give a total count but no link. Also, a full page from the cache
            # may have gained a next page since.
            has_more = (total.isdecimal() and int(total) > len(found)) or (
                len(items) == size and "etag" in answer.headers
            )
            if not items or (enough and len(found) >= enough):
                return found
            # Behind a proxy, a forge may put the wrong host in its links.
            if link := answer.next_page:
                url = link if self._is_same_origin(link) else f"{address}?{urlsplit(link).query}"
            elif has_more:
                url = f"{first}&page={number}"
            else:
                return found
        raise ForgeRefused(f"{self._name} has over {len(found)} entries at {path}: too many.", 0)

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import httpx

        from shepherd.system.http_transports import AsyncTransport

        headers = {"User-Agent": "Shepherd"}
        return httpx.AsyncClient(timeout=None, transport=AsyncTransport(), headers=headers)

    async def _request(
        self,
        method: str,
        url: str,
        body: dict[str, Any] | None = None,
        *,
        allow_other_host: bool = False,
    ) -> _Response:
        is_query = url == self._graphql_url
        is_write = body is not None and not is_query
        backoff = self._graphql_backoff if is_query else self._rest_backoff
        async with self._lock:
            if time.time() < backoff.not_before:
                raise self._limited(backoff)
            token, cached = await self.token(), self._cache.get(url) if body is None else None
            headers = self._dialect.headers | {"Authorization": f"Bearer {token}"}
            headers |= {"If-None-Match": cached.headers["etag"]} if cached else {}
            if is_write:
                pause_s = self._written_at + self._dialect.between_writes_s - time.monotonic()
                await asyncio.sleep(max(pause_s, 0))
            try:
                answer = await self._follow_redirects(method, url, headers, body, allow_other_host)
            finally:
                self._written_at = time.monotonic() if is_write else self._written_at
            if len(token) >= _MIN_TOKEN_CHARS:  # A check's log may print it.
                answer = answer._replace(body=answer.body.replace(token.encode(), b"[token]"))
            if backoff.note(answer.code, answer.headers, answer.body):
                raise self._limited(backoff)
            if answer.code == 401 and not allow_other_host:
                self._token, self._refused = None, (token, time.time())
                raise self._token_refused()
            answer = cached if cached and answer.code == 304 else answer
            self._check(answer, method, url)
            if body is None and not allow_other_host:
                self._add_to_cache(url, answer)
            return answer

    async def _follow_redirects(
        self, method: str, url: str, headers: dict[str, str], body: Any, allow_other_host: bool
    ) -> _Response:
        for _ in range(_MAX_REDIRECTS + 1):
            safe_headers = headers if self._is_same_origin(url) else {}
            answer = await self._send_once(method, url, safe_headers, body)
            if answer.code not in (301, 302, 307, 308) or "location" not in answer.headers:
                return answer
            url = urljoin(url, answer.headers["location"])
            if not (allow_other_host or self._is_same_origin(url)):
                break
        raise ForgeUnavailable(
            f"{self._name} sends requests on to {one_line(url.partition('?')[0])}, where the token "
            "does not go. Correct the forge's address in the settings."
        )

    async def _send_once(
        self, method: str, url: str, headers: dict[str, str], body: Any
    ) -> _Response:
        import httpx

        try:
            async with (
                asyncio.timeout(_TIMEOUT_S),
                self._http.stream(method, url, headers=headers, json=body) as response,
            ):
                data = bytearray()
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _MAX_RESPONSE_BYTES:
                        raise ForgeRefused(f"{self._name} sent an answer that is too large.", 0)
        except TimeoutError:
            raise self._unreachable(f"it did not answer within {_TIMEOUT_S} s") from None
        # anyio on uvloop raises this if a connection is reset while it opens.
        except AttributeError:
            raise self._unreachable() from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._unreachable(str(error).rstrip(".")) from None
        link = response.links.get("next", {}).get("url")
        return _Response(response.status_code, response.headers, bytes(data), link)

    def _check(self, answer: _Response, method: str, url: str) -> None:
        if answer.code >= 500:
            raise ForgeUnavailable(f"{self._name} is failing ({answer.code}). Try again later.")
        if answer.code >= 300:
            asked = f"{method} {urlsplit(url).path}"
            hint = " Check the remote, and what the token may do." * (answer.code in (403, 404))
            reason = _error_message(answer.body)
            words = f"{self._name} refused {asked} ({answer.code}): {reason}.{hint}"
            raise ForgeRefused(words, answer.code)

    def _add_to_cache(self, url: str, answer: _Response) -> None:
        self._cache.pop(url, None)
        if "etag" in answer.headers:
            self._cache[url] = answer
            # 4,000 bytes is an estimate for the headers.
            while sum(len(each.body) + 4_000 for each in self._cache.values()) > _MAX_CACHE_BYTES:
                del self._cache[next(iter(self._cache))]

    def _read(self, data: bytes, answer_type: type[_Schema]) -> _Schema:
        try:
            return msgspec.json.decode(data, type=answer_type)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ForgeUnavailable(
                f"{self._name} did not answer as {self._dialect.name} does ({error}). "
                "Check the forge's address in the settings."
            ) from None

    def _is_same_origin(self, url: str) -> bool:
        try:
            return origin(url) == origin(self._url)
        except ValueError:
            return False

    def _unreachable(self, why: str = "") -> ForgeUnavailable:
        why = why or "the connection broke off"
        return ForgeUnavailable(
            f"Could not reach {self._name}: {why}. Check that it is up, and try again."
        )

    def _limited(self, backoff: Backoff) -> ForgeUnavailable:
        until = time.strftime("%H:%M:%S", time.localtime(backoff.not_before + 1))
        return ForgeUnavailable(f"{self._name} has set a rate limit. Try again at {until}.")

    def _token_refused(self) -> ForgeUnavailable:
        return ForgeUnavailable(f"{self._name} refuses the token. {self._dialect.token_remedy}")


class _Detail(msgspec.Struct):
    message: str = ""
    field: str = ""
    code: str = ""


class _ErrorBody(msgspec.Struct):
    message: str = ""
    errors: list[_Detail | str] | None = None


class _GraphqlBody(msgspec.Struct):
    data: msgspec.Raw = msgspec.Raw(b"null")
    errors: list[object] | None = None


def _error_message(body: bytes) -> str:
    try:
        parsed = msgspec.json.decode(body, type=_ErrorBody)
    except (msgspec.DecodeError, UnicodeDecodeError):
        parsed = _ErrorBody()
    details = (
        each if isinstance(each, str) else each.message or f"{each.field} {each.code}"
        for each in parsed.errors or ()
    )
    words = one_line(": ".join(filter(None, (parsed.message, *details))), 500)
    return words.rstrip(".") or "it gave no reason"
