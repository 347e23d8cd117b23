"""Talks to one forge's REST API: a request at a time, in pages, and only for what has changed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec

from shepherd.domain.forges import ForgeRefused, ForgeUnavailable
from shepherd.domain.text import one_line
from shepherd.forges.clients.backoff import Backoff

if TYPE_CHECKING:
    import httpx

_Shape = TypeVar("_Shape")

_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 32 * 1024**2
_MAX_KEPT_BYTES = 8 * 1024**2
_MAX_PAGES = 50
_MAX_REDIRECTS = 3
_MIN_TOKEN_CHARS = 8  # Blanking a shorter one would eat ordinary words.


class Dialect(NamedTuple):
    name: str
    headers: dict[str, str]
    page_size: tuple[str, int]  # The parameter, and the most that it allows.
    between_writes_s: float
    token_remedy: str


class _Answer(NamedTuple):
    code: int
    headers: Mapping[str, str]
    body: bytes
    next_page: str | None


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class Api:
    """Its methods raise ForgeUnavailable or ForgeRefused. None repeats a request by itself."""

    def __init__(
        self, url: str, dialect: Dialect, find_token: Callable[[], Awaitable[str]], rest_s: float
    ) -> None:
        """A token that was refused is not shown again for ``rest_s``, lest it lock the user out."""
        self._url, self._dialect, self._find_token, self._rest_s = url, dialect, find_token, rest_s
        self._name = f"{dialect.name} at {urlsplit(url).netloc}"
        self._token: str | None = None
        self._refused = ("", 0.0)
        self._turn, self._backoff, self._written_at = asyncio.Lock(), Backoff(), 0.0
        self._kept: dict[str, _Answer] = {}  # The least lately used first.

    async def token(self) -> str:
        token = self._token or await self._find_token()
        if token == self._refused[0] and time.time() < self._refused[1] + self._rest_s:
            raise self._token_refused()
        self._token = token
        return token

    async def get(self, path: str, answer_type: type[_Shape]) -> _Shape:
        return cast(
            _Shape, self._read((await self._ask("GET", self._url + path)).body, answer_type)
        )

    async def send(self, method: str, path: str, body: dict[str, Any]) -> None:
        await self._ask(method, self._url + path, body)

    async def create(self, path: str, body: dict[str, Any], answer_type: type[_Shape]) -> _Shape:
        answer = await self._ask("POST", self._url + path, body)
        return cast(_Shape, self._read(answer.body, answer_type))

    async def text(self, path: str) -> str:
        """Fetch a file, which may be kept on another host. That host gets no token."""
        answer = await self._ask("GET", self._url + path, may_leave=True)
        return answer.body.decode(errors="replace")

    async def pages(
        self,
        path: str,
        item: type[_Shape],
        query: Mapping[str, str] | None = None,
        *,
        under: str | None = None,
        enough: int | None = None,
    ) -> list[_Shape]:
        """Return a whole list, or at least ``enough`` of it. ``under`` names its key in a page."""
        size_name, size = self._dialect.page_size
        address, found = self._url + path, list[_Shape]()
        url = first = f"{address}?{urlencode({**(query or {}), size_name: size})}"
        for number in range(2, _MAX_PAGES + 2):
            answer = await self._ask("GET", url)
            data = answer.body
            if under:
                data = bytes(self._read(data, dict[str, msgspec.Raw]).get(under, b"null"))
            items = self._read(data, list[item] | None) or []  # type: ignore[valid-type]
            found += items
            total = answer.headers.get("x-total-count", "")
            # Some of Gitea's lists give only their length. And a full page that is known to be
            # unchanged may have gained a successor.
            goes_on = (total.isdecimal() and int(total) > len(found)) or (
                len(items) == size and "etag" in answer.headers
            )
            if not items or (enough and len(found) >= enough):
                return found
            if link := answer.next_page:  # A forge behind a proxy may not know its own address.
                url = link if self._is_ours(link) else f"{address}?{urlsplit(link).query}"
            elif goes_on:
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

        # A proxy could read the token in a plain request.
        secure = self._url.startswith("https:")
        return httpx.AsyncClient(timeout=None, trust_env=secure, headers={"User-Agent": "Shepherd"})

    async def _ask(
        self, method: str, url: str, body: dict[str, Any] | None = None, *, may_leave: bool = False
    ) -> _Answer:
        async with self._turn:
            if time.time() < self._backoff.not_before:
                raise self._limited()
            token, kept = await self.token(), self._kept.get(url) if body is None else None
            headers = self._dialect.headers | {"Authorization": f"Bearer {token}"}
            headers |= {"If-None-Match": kept.headers["etag"]} if kept else {}
            if body is not None:
                pause_s = self._written_at + self._dialect.between_writes_s - time.monotonic()
                await asyncio.sleep(max(pause_s, 0))
            try:
                answer = await self._follow(method, url, headers, body, may_leave)
            finally:
                self._written_at = self._written_at if body is None else time.monotonic()
            if len(token) >= _MIN_TOKEN_CHARS:  # A check's log may print it.
                answer = answer._replace(body=answer.body.replace(token.encode(), b"[token]"))
            if self._backoff.note(answer.code, answer.headers, answer.body):
                raise self._limited()
            if answer.code == 401 and not may_leave:
                self._token, self._refused = None, (token, time.time())
                raise self._token_refused()
            answer = kept if kept and answer.code == 304 else answer
            self._check(answer, method, url)
            if body is None and not may_leave:
                self._keep(url, answer)
            return answer

    async def _follow(
        self, method: str, url: str, headers: dict[str, str], body: Any, may_leave: bool
    ) -> _Answer:
        for _ in range(_MAX_REDIRECTS + 1):
            answer = await self._once(method, url, headers if self._is_ours(url) else {}, body)
            if answer.code not in (301, 302, 307, 308) or "location" not in answer.headers:
                return answer
            url = urljoin(url, answer.headers["location"])
            if not (may_leave or self._is_ours(url)):
                break
        raise ForgeUnavailable(
            f"{self._name} sends requests on to {one_line(url.partition('?')[0])}, where the token "
            "does not go. Correct the forge's address in the settings."
        )

    async def _once(self, method: str, url: str, headers: dict[str, str], body: Any) -> _Answer:
        import httpx

        try:
            async with (
                asyncio.timeout(_TIMEOUT_S),
                self._http.stream(method, url, headers=headers, json=body) as response,
            ):
                data = bytearray()
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > _MAX_ANSWER_BYTES:
                        raise ForgeRefused(f"{self._name} sent an answer that is too large.", 0)
        except TimeoutError:
            raise self._unreachable(f"it did not answer within {_TIMEOUT_S} s") from None
        except AttributeError:  # From anyio on uvloop, if a connection is reset as it is made.
            raise self._unreachable() from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._unreachable(str(error).rstrip(".")) from None
        link = response.links.get("next", {}).get("url")
        return _Answer(response.status_code, response.headers, bytes(data), link)

    def _check(self, answer: _Answer, method: str, url: str) -> None:
        if answer.code >= 500:
            raise ForgeUnavailable(f"{self._name} is failing ({answer.code}). Try again later.")
        if answer.code >= 300:
            asked = f"{method} {urlsplit(url).path}"
            hint = " Check the remote, and what the token may do." * (answer.code in (403, 404))
            words = f"{self._name} refused {asked} ({answer.code}): {_words(answer.body)}.{hint}"
            raise ForgeRefused(words, answer.code)

    def _keep(self, url: str, answer: _Answer) -> None:
        self._kept.pop(url, None)
        if "etag" in answer.headers:
            self._kept[url] = answer
            # Its headers take about this much.
            while sum(len(each.body) + 4_000 for each in self._kept.values()) > _MAX_KEPT_BYTES:
                del self._kept[next(iter(self._kept))]

    def _read(self, data: bytes, answer_type: Any) -> Any:
        try:
            return msgspec.json.decode(data, type=answer_type)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ForgeUnavailable(
                f"{self._name} did not answer as {self._dialect.name} does ({error}). "
                "Check the forge's address in the settings."
            ) from None

    def _is_ours(self, url: str) -> bool:
        try:
            return origin(url) == origin(self._url)
        except ValueError:
            return False

    def _unreachable(self, why: str = "") -> ForgeUnavailable:
        why = why or "the connection broke off"
        return ForgeUnavailable(
            f"Could not reach {self._name}: {why}. Check that it is up, and try again."
        )

    def _limited(self) -> ForgeUnavailable:
        until = time.strftime("%H:%M:%S", time.localtime(self._backoff.not_before + 1))
        return ForgeUnavailable(f"{self._name} has set a rate limit. Try again at {until}.")

    def _token_refused(self) -> ForgeUnavailable:
        return ForgeUnavailable(f"{self._name} refuses the token. {self._dialect.token_remedy}")


class _Detail(msgspec.Struct):
    message: str = ""
    field: str = ""
    code: str = ""


class _Complaint(msgspec.Struct):
    message: str = ""
    errors: list[_Detail | str] | None = None


def _words(body: bytes) -> str:
    try:
        said = msgspec.json.decode(body, type=_Complaint)
    except (msgspec.DecodeError, UnicodeDecodeError):
        said = _Complaint()
    details = (
        each if isinstance(each, str) else each.message or f"{each.field} {each.code}"
        for each in said.errors or ()
    )
    words = one_line(": ".join(filter(None, (said.message, *details))), 500)
    return words.rstrip(".") or "it gave no reason"
