"""Logs an autonomous agent's connections, and asks the user whether to allow refused hosts."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from shepherd.domain import observations as seen
from shepherd.domain.allowlist import Endpoint, allows
from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.events import SidecarConnected
from shepherd.domain.responses import CallStatus
from shepherd.domain.session import SessionRecord
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.status.links import Links
from shepherd.sidecar import wire
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

_MAX_SCRATCH_RECORDS = 1_000
_SAME_REFUSALS_A_MINUTE = 5  # A program that retries would otherwise fill the timeline.


@dataclass(eq=False)
class Network:
    _db: Database
    _events: EventBus
    _links: Links
    _registry: SessionRegistry
    _sandboxes: Sandboxes
    _questions: Questions

    def __post_init__(self) -> None:
        self._minute, self._refusals = 0, Counter[tuple[str, Endpoint]]()
        self._questions.register("host", self._decide, forward="About {key}: {message}")
        self._events.on(SidecarConnected, lambda event: self._send_allowlist(event.session))

    def connection_seen(self, session: SessionRecord, made: wire.Connection, at: int) -> None:
        asked_for = Endpoint(made.host, made.port)
        why = f" (private address {made.private_address})" if made.private_address else ""
        why = f" ({made.error})" if made.error else why
        details = {"host": made.host, "port": made.port, "result": made.result}
        if made.result != "refused" or not self._is_repeated(session, asked_for, at):
            summary = f"{asked_for} {made.result}{why}"
            status: CallStatus = "ok" if made.result == "allowed" else "error"
            self._registry.record_own_event(session, at, "Connection", summary, details, status)
        # A private address needs an answer of its own, whatever name leads to it.
        needed = Endpoint(made.private_address or made.host, made.port)
        if made.result == "refused" and not allows(self._sandboxes.allowed_hosts(session), needed):
            via = made.host if made.private_address else None
            self._registry.observe(session, seen.HostRefused(at=at, endpoint=needed, via=via))

    def ask_about_refusals(self, session_id: str, spool: Path) -> None:
        """Ask about the hosts that a command in a scratch checkout of the session was refused."""
        session = self._registry.sessions.get(session_id)
        if session is None or session.archived_at or session.sandbox_profile != "autonomous":
            return
        with suppress(FileNotFoundError), spool.open("rb") as file:
            for record in islice(wire.read_records(file, MAX_BODY_BYTES), _MAX_SCRATCH_RECORDS):
                if record.kind == wire.Kind.CONNECTION:
                    made = msgspec.json.decode(record.body, type=wire.Connection)
                    if made.result == "refused":
                        self.connection_seen(session, made, now_ms())

    def _is_repeated(self, session: SessionRecord, refused: Endpoint, at: int) -> bool:
        if (minute := at // 60_000) != self._minute:
            self._minute, self._refusals = minute, Counter()
        self._refusals[session.id, refused] += 1
        return self._refusals[session.id, refused] > _SAME_REFUSALS_A_MINUTE

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        request = choice.request
        if choice.yes:
            session.allowed_hosts = [*session.allowed_hosts, request.digest]
        self._registry.observe(session, seen.Answered(at=now_ms(), request_id=request.id))
        await self._db.committed()
        self._send_allowlist(session)

    def _send_allowlist(self, session: SessionRecord) -> None:
        if session.sandbox_profile == "autonomous":
            order = wire.Allow(self._sandboxes.allowed_hosts(session))
            self._links.send(session.id, order)
