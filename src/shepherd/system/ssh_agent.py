"""Follows the user to a new ssh-agent, since a session outlives the login that started it."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shepherd.system.files import write_private

_VARIABLE = "SSH_AUTH_SOCK"


def note(env: Mapping[str, str], file: Path) -> None:
    """Record this shell's agent as the latest. A command must not fail over that."""
    with suppress(OSError, UnicodeError):
        if (path := env.get(_VARIABLE)) and path != _latest(file) and _answers(path):
            write_private(file, path.encode())


def with_live_agent(env: Mapping[str, str], file: Path) -> dict[str, str]:
    """Return the variables, with the latest agent in place of one that has ended."""
    path, latest = env.get(_VARIABLE), _latest(file)
    is_replaced = path and latest and latest != path and not _answers(path)
    return {**env, _VARIABLE: latest} if is_replaced else dict(env)


def _latest(file: Path) -> str:
    try:
        return file.read_text("utf-8")
    except FileNotFoundError:
        return ""


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.setblocking(False)
        return probe.connect_ex(path) == 0
    return False
