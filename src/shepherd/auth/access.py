"""Who may call: the `Host` and `Origin` checks, and tokens."""

import hmac
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from shepherd.auth.devices import Credentials
from shepherd.domain.errors import Forbidden, Unauthorized
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import token_hash
from shepherd.home import Home

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# The only header that a page can set on a WebSocket is its subprotocols, and a key in the URL would
# reach proxy logs. So the dashboard offers `shepherd` (accepted) and `shepherd.key.<key>`.
SOCKET_PROTOCOL = "shepherd"
_KEY_IN_PROTOCOLS = re.compile(rb"shepherd\.key\.(\w+)")

Headers = dict[bytes, bytes]


class Access:
    def __init__(
        self, operator_token: str | None, allowed_hosts: Iterable[str], own_host: str
    ) -> None:
        self._operator_token = operator_token.encode() if operator_token else None
        listed = [_split(entry if "//" in entry else f"//{entry}") for entry in allowed_hosts]
        names = {*LOOPBACK_NAMES, own_host, *(name for name, _ in listed)}
        self._names = names - {"", "0.0.0.0", "::"}
        # A tunnel may rewrite `Host`, so an origin listed with its exact port need not match it.
        self._origins = {place for place in listed if place[0] not in LOOPBACK_NAMES or place[1]}

    def check_host_and_origin(self, headers: Headers) -> None:
        """Refuse cross-origin requests, and unknown host names, which may mean DNS rebinding."""
        host = _split("//" + headers.get(b"host", b"").decode("latin-1"))
        if host[0] not in self._names:
            raise Forbidden(
                f"The host name `{host[0]}` is not allowed. If it is yours, add it to "
                "SHEPHERD_ALLOWED_HOSTS and restart the server."
            )
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1")
            if _split(origin) != host and _split(origin) not in self._origins:
                raise Forbidden(
                    f"Requests from pages of {origin} are not allowed. If that site is yours, "
                    "add it to SHEPHERD_ALLOWED_HOSTS and restart the server."
                )

    def is_operator(self, headers: Headers) -> bool:
        if self._operator_token is None:
            return True
        return hmac.compare_digest(bearer(headers), self._operator_token)

    def require_operator(self, headers: Headers) -> None:
        if not self.is_operator(headers):
            raise Unauthorized(
                "Sign in, or send the operator token as `Authorization: Bearer <token>`. "
                "An agent's token does not allow this, so an agent must ask its user."
            )

    def require_session(self, headers: Headers, session: SessionRecord | None) -> None:
        if self._operator_token is None:
            return
        offered = token_hash(bearer(headers).decode("latin-1"))
        if session is None or not hmac.compare_digest(offered, session.token_hash or ""):
            raise Unauthorized("Send this session's own token. It ends on archive and on resume.")


def cookie_name(home: Home) -> str:
    """Browsers share cookies among the ports of a host, so each state folder has its own name."""
    return f"shepherd_{token_hash(str(home.path))[:8]}"


def device_credentials(headers: Headers, cookie_name: str) -> Credentials:
    """Return the cookie and the device key, unless a page of another origin caused the request."""
    if headers.get(b"sec-fetch-site") in (b"same-site", b"cross-site"):
        return Credentials()
    cookies = cookie_parser(headers.get(b"cookie", b"").decode("latin-1"))
    on_socket = _KEY_IN_PROTOCOLS.search(headers.get(b"sec-websocket-protocol", b""))
    key = on_socket[1] if on_socket else headers.get(b"shepherd-device-key", b"")
    return Credentials(cookies.get(cookie_name, ""), key.decode("latin-1"))


def bearer(headers: Headers) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


@lru_cache(maxsize=64)
def _split(url: str) -> tuple[str, int | None]:
    """Return the host name, and the port unless it is 80 or 443."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", None if parts.port in (80, 443) else parts.port
    except ValueError:
        return "", None
