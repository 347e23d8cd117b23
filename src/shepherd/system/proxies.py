"""Reads the standard proxy variables, to choose the proxy for an address. Loopback has none."""

import ipaddress
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from shepherd.domain.errors import BadInput

# Each list is in order of precedence.
FOR_HTTP = ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
FOR_HTTPS = ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
# Unlike git, Claude Code takes whichever is set, for both schemes.
FOR_CLAUDE = ("https_proxy", "HTTPS_PROXY", *FOR_HTTP)
EXEMPTIONS = ("no_proxy", "NO_PROXY")
VARIABLES = (*FOR_CLAUDE, *EXEMPTIONS)

_LOOPBACK = ("127.0.0.1", "localhost")
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5h": 1080}
# The proxy always looks names up, because the machine behind it often cannot.
_ALIASES = {"socks": "socks5h", "socks5": "socks5h"}


class Proxy(NamedTuple):
    scheme: str
    host: str
    port: int
    username: str = ""
    password: str = ""

    def __repr__(self) -> str:
        """Leave out the login, so that a message or a log can name the proxy."""
        return f"{self.scheme}://{authority(self.host, self.port)}"

    @property
    def url(self) -> str:
        login = f"{quote(self.username, '')}:{quote(self.password, '')}@" if self.has_login else ""
        return f"{self.scheme}://{login}{authority(self.host, self.port)}"

    @property
    def has_login(self) -> bool:
        return bool(self.username or self.password)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")


def parse(address: str, variable: str = "The proxy variable") -> Proxy:
    """Raise BadInput for an unusable address. The error never quotes it: it may hold a password."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        scheme, login = _ALIASES.get(parts.scheme, parts.scheme), (parts.username, parts.password)
        if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
        host, default_port = parts.hostname.encode("idna").decode(), _DEFAULT_PORTS[scheme]
        return Proxy(scheme, host, parts.port or default_port, *(unquote(p or "") for p in login))
    except (ValueError, KeyError):
        raise BadInput(
            f"{variable} is not a proxy's address. Write it like http://proxy.example.com:8080, "
            "with http, https or socks5, and percent-encode any special character of a password."
        ) from None


def configured(env: Mapping[str, str], names: tuple[str, ...]) -> Proxy | None:
    """Return the proxy in the first of these variables that is set."""
    name = _first_set(env, names)
    return parse(env[name].strip(), name) if name else None


def all_configured(env: Mapping[str, str]) -> list[Proxy]:
    """Return every proxy that some address would use. Raises BadInput if one is unusable."""
    found = (configured(env, names) for names in (FOR_CLAUDE, FOR_HTTPS, FOR_HTTP))
    return list(dict.fromkeys(proxy for proxy in found if proxy))


def for_host(env: Mapping[str, str], names: tuple[str, ...], host: str, port: int) -> Proxy | None:
    host = host.lower().removesuffix(".")
    if is_loopback(host) or any(_covers(entry, host, port) for entry in exemptions(env)):
        return None
    return configured(env, names)


def for_url(env: Mapping[str, str], url: str, names: tuple[str, ...] = ()) -> Proxy | None:
    """Return the proxy for a URL. By default, its scheme decides which variables apply."""
    parts = urlsplit(url)
    by_scheme, port = (FOR_HTTPS, 443) if parts.scheme == "https" else (FOR_HTTP, 80)
    return for_host(env, names or by_scheme, parts.hostname or "", parts.port or port)


def is_set(env: Mapping[str, str]) -> bool:
    return _first_set(env, FOR_CLAUDE) is not None


def exemptions(env: Mapping[str, str]) -> list[str]:
    name = _first_set(env, EXEMPTIONS)
    return env[name].replace(",", " ").split() if name else []


def exempting_loopback(env: Mapping[str, str]) -> dict[str, str]:
    """Return `NO_PROXY` in both spellings, with loopback added to what it lists."""
    entries = exemptions(env)
    listed = "*" if entries == ["*"] else ",".join(dict.fromkeys([*entries, *_LOOPBACK]))
    return dict.fromkeys(EXEMPTIONS, listed)


def logins(env: Mapping[str, str]) -> set[str]:
    """Return the text that gives each proxy's login away, such as `name:password@`."""
    addresses = (env.get(name, "").strip().split("://", 1)[-1] for name in FOR_CLAUDE)
    written = {login for address in addresses if (login := address.rpartition("@")[0])}
    return {f"{form}@" for login in written for form in (login, unquote(login))}


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _first_set(env: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if env.get(name, "").strip()), None)


def _covers(entry: str, host: str, port: int) -> bool:
    """Say whether an entry of `NO_PROXY` covers a host: a domain, an address or a range."""
    entry = entry.lower()
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, listed_port = entry.rpartition(":")
        if listed_port != str(port):
            return False
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.removeprefix("*").strip(".")
        return entry == "*" or host == domain or host.endswith(f".{domain}")
