"""Remembers which revision of each build queue the command line has last shown.

A later command that approves or replaces the steps is then about those that the user saw.
"""

import json

from shepherd.cli.output import say, step_lines
from shepherd.domain import responses
from shepherd.domain.errors import WrongState
from shepherd.home import Home
from shepherd.system.files import write_private

_FILE = "shown-steps.json"
_KEPT_SESSIONS = 200


def remember(home: Home, session_id: str, revision: int) -> None:
    others = [entry for entry in _load(home).items() if entry[0] != session_id]
    latest = dict([*others, (session_id, revision)][-_KEPT_SESSIONS:])
    home.create()
    write_private(home.path / _FILE, json.dumps(latest).encode())


def require_unchanged(
    home: Home, session_id: str, revision: int, steps: list[responses.Step]
) -> None:
    """If other steps were shown last, show these and raise WrongState."""
    if _load(home).get(session_id, revision) != revision:
        say(step_lines(steps))
        remember(home, session_id, revision)
        raise WrongState(
            "The steps have changed since they were last shown here, so nothing was done. "
            "They are now as above. To go ahead, run the same command again."
        )


def _load(home: Home) -> dict[str, int]:
    file = home.path / _FILE
    return dict(json.loads(file.read_bytes())) if file.exists() else {}
