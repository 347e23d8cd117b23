"""Adds to the timeline the ends of tool calls that only the transcript reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from shepherd.domain.errors import BadInput, TooLarge
from shepherd.domain.session import SessionRecord
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import UnsuccessfulCall
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.store import timeline
from shepherd.store.database import Database
from shepherd.system.clock import now_ms

_CLOCK_SKEW_MS = 60_000  # The most that a hook's time and the transcript's may differ for one call.


@dataclass(eq=False)
class CallOutcomes:
    _db: Database
    _registry: SessionRegistry
    _ingest: Ingest

    async def record(
        self, session: SessionRecord, agent_id: str, calls: Sequence[UnsuccessfulCall]
    ) -> None:
        """Add each call whose end the timeline lacks. Safe to repeat."""
        if not session.event_count:
            return  # Its hooks are off, and a timeline of failures alone would mislead.
        db, since = self._db, min(call.at for call in calls) - _CLOCK_SKEW_MS
        await db.committed()
        ended = await db.reader.run(lambda reads: timeline.ended_calls(reads, session.id, since))
        taken_over_at = session.copied_until or 0
        for call in calls:
            # A conversation can begin as a copy of an older one.
            is_ours = call.at >= max(session.created_at - _CLOCK_SKEW_MS, taken_over_at)
            if is_ours and call.result.call_id not in ended:
                self._add(session, agent_id, call)

    def _add(self, session: SessionRecord, agent_id: str, call: UnsuccessfulCall) -> None:
        body = features.transcripts_of(providers.of(session)).as_event(session, agent_id, call)
        at = min(call.at, now_ms())
        try:
            hook = self._ingest.read(session, body, at)  # With the limits and redaction of any.
        except (BadInput, TooLarge):
            return
        hook = hook._replace(event={**(hook.event or {}), "status": call.result.status})
        listed = hook.listed(session.event_count + 1)
        self._registry.record_event(session, at, listed, hook.whole_payload)
