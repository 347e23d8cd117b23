"""The rules for what passes between a browser and a preview, whose page is untrusted code."""

import re
from collections.abc import Iterable, Sequence

Headers = list[tuple[bytes, bytes]]

# The dashboard's cookie and those of all previews start with this. A browser sends them to every
# port of a host.
COOKIE_PREFIX = b"shepherd_"
_DROPPED_FROM_REQUESTS = (b"shepherd-device-key", b"forwarded", b"x-forwarded-")
_DROPPED_FROM_RESPONSES = (
    b"access-control-", b"cross-origin-resource-policy", b"clear-site-data", b"x-frame-options",
    b"strict-transport-security", b"alt-svc", b"cache-control", b"expires",
)  # fmt: skip
_CROSS_SITE_ATTRIBUTES = b"; SameSite=None; Secure; Partitioned"
_OWN_CONTENT = "'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def why_refused(method: bytes, headers: Headers, origin: str) -> str | None:
    """Only the preview's own pages may use it. Any other page may only lead the user to it."""
    given = dict(headers)
    if b"service-worker" in given:
        return "A service worker would outlast this preview, and control the next on its port."
    is_foreign = given.get(b"sec-fetch-site") in (b"same-site", b"cross-site")
    is_visit = method == b"GET" and given.get(b"sec-fetch-mode") == b"navigate"
    if given.get(b"origin", origin.encode()) != origin.encode() or (is_foreign and not is_visit):
        return "Only this preview's own pages may use it."
    return None


def is_cross_site_frame(headers: Headers) -> bool:
    given = dict(headers)
    is_frame = given.get(b"sec-fetch-dest") == b"iframe"
    return is_frame and given.get(b"sec-fetch-site") == b"cross-site"


def with_partitioned_cookies(headers: Headers) -> Headers:
    """A frame from another site gets only such cookies. Of repeated attributes, the last counts."""
    return [
        (name, value + _CROSS_SITE_ATTRIBUTES if name == b"set-cookie" else value)
        for name, value in headers
    ]


def cookie_value(headers: Headers, name: bytes) -> str:
    pairs = (pair.strip().partition(b"=") for pair in _cookies(headers))
    return next((value.decode("latin-1") for key, _, value in pairs if key == name), "")


def for_workspace(headers: Headers, origin: str, port: int) -> Headers:
    """Make a request look local, as dev servers demand, and take Shepherd's credentials out."""
    local, passed = f"http://localhost:{port}".encode(), [(b"host", b"localhost:%d" % port)]
    for name, value in headers:
        if name in (b"origin", b"referer"):
            passed.append((name, value.replace(origin.encode(), local, 1)))
        elif name not in (b"host", b"cookie") and not name.startswith(_DROPPED_FROM_REQUESTS):
            passed.append((name, value))
    cookies = [pair.strip() for pair in _cookies(headers) if not _is_ours(pair)]
    return passed + ([(b"cookie", b"; ".join(cookies))] if cookies else [])


def for_browser(headers: Headers, origin: str, port: int, policy: str) -> Headers:
    """Keep other pages from reading a response, and the response from changing our cookies."""
    local = re.compile(rb"^https?://(localhost|127\.0\.0\.1|\[::1]):%d(?=[/?#]|$)" % port)
    passed = [
        (name, local.sub(origin.encode(), value) if name == b"location" else value)
        for name, value in headers
        if not name.startswith(_DROPPED_FROM_RESPONSES)
        if not (name == b"set-cookie" and _is_ours(value.lstrip(b"= \t")))
    ]
    return [
        *passed,
        (b"cache-control", b"no-cache"),  # Another preview may get this origin later.
        (b"cross-origin-resource-policy", b"same-origin"),
        (b"content-security-policy", policy.encode()),
    ]


def content_policy(dashboard: str, origin: str, allowed_hosts: Sequence[str] | None) -> str:
    """With ``allowed_hosts``, the page loads nothing from a host that its agent cannot reach."""
    policy = f"frame-ancestors 'self' {dashboard}"
    if allowed_hosts is None:
        return policy
    socket = f"ws{origin.removeprefix('http')}"
    hosts = [host for host in allowed_hosts if re.fullmatch(r"[\w.*-]+(:\d+)?", host, re.ASCII)]
    sources = " ".join([_OWN_CONTENT, socket, *(f"https://{host}" for host in hosts)])
    return f"{policy}; default-src {sources}; form-action 'self'"


def _cookies(headers: Headers) -> Iterable[bytes]:
    return (pair for name, value in headers if name == b"cookie" for pair in value.split(b";"))


def _is_ours(cookie: bytes) -> bool:
    return cookie.strip().startswith(COOKIE_PREFIX)
