"""Keeps a copy of each session's record beside its spool, updated on start, end and rename.

A database restored from a backup lacks the tokens of agents that started later. These copies supply
them.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from shepherd.domain import events
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.home import Home
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import requests
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.files import write_private

log = logging.getLogger(__name__)

_FILE = "session.json"


class Copy(msgspec.Struct):
    session: SessionRecord
    asked: dict[str, Json]  # The input of each open request, by request id.


def external_state(session: SessionRecord) -> tuple[object, ...]:
    """Return the fields that mirror processes and folders, which a restore cannot roll back."""
    branch = session.workspace and session.workspace.branch
    nodes = [(place.run, place.node, place.path, place.handed_back) for place in session.placements]
    return session.token_hash, session.on_host, session.archived_at, session.name, branch, nodes


def read_all(home: Home) -> Iterator[Copy]:
    for path in home.runs.glob(f"*/{_FILE}"):
        with suppress(OSError, ValueError):
            yield msgspec.json.decode(path.read_bytes(), type=Copy)


@dataclass(eq=False)
class RecordCopies:
    _db: Database
    _events: EventBus
    _registry: SessionRegistry
    _home: Home

    def __post_init__(self) -> None:
        self._written: dict[str, tuple[object, ...]] = {}
        changes = (
            events.SessionCreated,
            events.SessionUpdated,
            events.StatusChanged,
            events.SessionRestored,
            events.SessionArchived,
        )
        self._events.on_session(changes, self._write_if_changed)

    def _write_if_changed(self, session: SessionRecord) -> None:
        state = external_state(session)
        if session.id not in self._registry.sessions or self._written.get(session.id) == state:
            return
        folder = self._home.runs / session.id
        asked = {r.id: requests.input_of(self._db, r.id) for r in session.state.all_requests}
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            write_private(folder / _FILE, msgspec.json.encode(Copy(session, asked)))
            self._written[session.id] = state
        except OSError as error:
            log.warning("Could not copy the record of session %s: %s", session.id, error)
