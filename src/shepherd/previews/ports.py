"""Binds the port on which a preview is served."""

import errno
import socket
from collections.abc import Iterable

_NO_SUCH_ADDRESS = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


def bind_first_free(host: str, ports: Iterable[int]) -> list[socket.socket]:
    """Listen on the first port that is free. Return no sockets if none is."""
    for port in ports:
        try:
            return _bind(host, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    return []


def _bind(host: str, port: int) -> list[socket.socket]:
    """Take the port on the other loopback address too, since `*.localhost` leads to both.

    Otherwise an agent could listen there, and get the preview's link and cookie.
    """
    ipv4, ipv6 = socket.AF_INET, socket.AF_INET6
    own = socket.create_server((host, port), family=ipv6 if ":" in host else ipv4)
    loopback, family = ("127.0.0.1", ipv4) if ":" in host else ("::1", ipv6)
    try:
        return [own, socket.create_server((loopback, own.getsockname()[1]), family=family)]
    except OSError as error:
        if error.errno in _NO_SUCH_ADDRESS:
            return [own]
        own.close()
        raise
