"""Reserves a block of ports for each session, so that their dev servers do not collide."""

import random
import socket
from collections.abc import Iterable

from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_commands import PORT_VARIABLE, PORTS_PER_SESSION

# These are above the usual ports of dev servers, and below those that systems hand out themselves.
_BLOCKS = range(21_000, 32_000, PORTS_PER_SESSION)
_MAX_TRIES = 20


def reserve(session: SessionRecord, sessions: Iterable[SessionRecord]) -> dict[str, str]:
    """Give the session a block if it lacks one, and return the variable that names it.

    A restored session keeps its block unless another has it now. The caller saves the session.
    """
    taken = {other.port for other in sessions if other is not session and not other.archived_at}
    if session.port is None or session.port in taken:
        # At random, because another Shepherd on this machine does not know of these.
        free = [first for first in _BLOCKS if first not in taken]
        tried = random.sample(free, min(len(free), _MAX_TRIES))
        unused = (p for p in tried if all(map(is_free, range(p, p + PORTS_PER_SESSION))))
        session.port = next(unused, None)
    return {PORT_VARIABLE: str(session.port)} if session.port else {}


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
