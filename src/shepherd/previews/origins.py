"""Where a browser finds a preview.

A browser sends a host's cookies to all of its ports, including those of agents' dev servers. So on
loopback each preview has a host name of its own, which no other page can guess.
"""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from shepherd.settings import Settings
from shepherd.system.proxies import is_loopback

_MAX_LISTED_PORTS = 50


def origin_of(url: str) -> str:
    """Return an origin as a browser writes it."""
    parts = urlsplit(url.lower())
    default = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(default)}"


def preview_origin(settings: Settings, dashboard: str, secret_label: str, port: int) -> str:
    """Return a preview's origin for a browser that reaches the dashboard at that URL."""
    return origin_of(_template(settings, dashboard, secret_label).replace("{port}", str(port)))


def frame_sources(settings: Settings, dashboards: Iterable[str]) -> list[str]:
    """Return the narrowest Content-Security-Policy sources that cover every preview."""
    ports, sources = settings.preview_port_numbers, list[str]()
    for template in (_template(settings, dashboard, "*") for dashboard in dashboards):
        if "[" in template:  # A policy cannot name an IPv6 address.
            sources.append("http:")
        elif settings.preview_ports and len(ports) <= _MAX_LISTED_PORTS:
            sources += [origin_of(template.replace("{port}", str(port))) for port in ports]
        else:  # A wildcard stands for a whole port, or for the first labels of a name.
            any_port = re.sub(r":\d*\{port\}\d*/?$", ":*", template)
            sources.append(origin_of(re.sub(r"//.*\{port\}[\w-]*", "//*", any_port)))
    return list(dict.fromkeys(sources))


def _template(settings: Settings, dashboard: str, label: str) -> str:
    if settings.preview_url:
        return settings.preview_url
    host = urlsplit(dashboard).hostname or ""
    if is_loopback(host):
        return f"http://{label}.localhost:{{port}}"
    return f"http://[{host}]:{{port}}" if ":" in host else f"http://{host}:{{port}}"
