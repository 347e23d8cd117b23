"""Which hosts an autonomous agent may reach: `name`, `*.name` or an address, each with `:port`."""

import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple

from shepherd.domain.text import well_formed

_WEB_PORTS = (80, 443)  # What an entry with no port allows.
_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_AUTHORITY = re.compile(
    r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[^:\[\]]+))(?::(?P<port>\*|[0-9]{1,5}))?"
)
# IPv6 ranges that carry an IPv4 address, which may be a private one.
_TRANSLATED = tuple(map(ipaddress.ip_network, ("::/96", "64:ff9b::/32", "2002::/16", "fec0::/10")))


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def endpoint(authority: str, default_port: int | None = None) -> Endpoint:
    """Parse a request's `host:port`. Raises ValueError for a wildcard or a missing port."""
    host, port = _split(authority)
    if host.startswith("*") or port == "*" or not (port or default_port):
        raise ValueError(f"`{authority}` is no host and port")
    return Endpoint(host, int(port or default_port or 0))


def checked_entry(entry: str) -> str:
    """Return an entry in canonical form. Raises ValueError with advice on how to write it."""
    try:
        host, port = _split(entry.strip())
    except ValueError:
        raise ValueError(
            f"`{well_formed(entry)}` is no host. Write it like example.com, *.example.com or "
            "example.com:8443, with no https:// and no path"
        ) from None
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def allows(entries: Iterable[str], wanted: Endpoint) -> bool:
    for host, port in map(_split, entries):
        ports_fit = port in ("*", str(wanted.port)) if port else wanted.port in _WEB_PORTS
        below = host.startswith("*.") and wanted.host.endswith(host[1:])
        if ports_fit and (host == wanted.host or (below and not _is_address(wanted.host))):
            return True
    return False


def lists_in_full(entries: Iterable[str], wanted: Endpoint) -> bool:
    """Say whether an entry allows a host by its whole name, and not through a wildcard."""
    return allows((entry for entry in entries if not entry.startswith("*")), wanted)


def is_public(address: str) -> bool:
    """Say whether an address is on the internet, and not loopback, private or link-local."""
    parsed = _address(address)
    return (
        parsed.is_global and not parsed.is_multicast and not any(parsed in n for n in _TRANSLATED)
    )


def canonical_address(address: str) -> str:
    return str(_address(address))


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    parsed = ipaddress.ip_address(text.partition("%")[0])
    return parsed.ipv4_mapped or parsed if isinstance(parsed, ipaddress.IPv6Address) else parsed


def _is_address(host: str) -> bool:
    return ":" in host or host.rpartition(".")[2].isdigit()


def _split(authority: str) -> tuple[str, str | None]:
    found = _AUTHORITY.fullmatch(authority) if len(authority) < 270 else None
    port = found["port"] if found else None
    if found is None or (port and port != "*" and not 0 < int(port) < 65_536):
        raise ValueError(authority)
    port = port.lstrip("0") if port else None
    if found["address"]:
        return canonical_address(found["address"]), port
    wildcard = "*." if found["name"].startswith("*.") else ""
    name = found["name"].removeprefix(wildcard).removesuffix(".").encode("idna").decode().lower()
    if not _NAME.fullmatch(name):
        raise ValueError(authority)
    return wildcard + name, port
