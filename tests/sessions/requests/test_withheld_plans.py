"""The user hears nothing of a plan while the reviewer reads it."""

import asyncio

from shepherd.domain import observations as seen
from shepherd.domain.events import ActivityChanged
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.store.event_log import EventLog


def test_the_stream_and_the_session_count_a_plan_only_after_its_review(tmp_path):
    async def open_request_counts():
        db = Database(tmp_path / "db")
        events, streamed, listed = EventBus(db, EventLog(db)), [], []
        events.on(ActivityChanged, lambda event: streamed.append(event.data["openRequests"]))
        registry = SessionRegistry(db, events, Links())
        state = AgentState(request_prefix="s", withholds_plans=True)
        session = SessionRecord(id="s", name="s", state=state, created_at=0, updated_at=0)
        registry.add(session)
        for observation in (
            seen.StepsNeedUser(at=1, why="approval", summary="Steps", input={}, is_plan=True),
            seen.RequestRevealed(at=2, request_id="s-1"),
        ):
            registry.observe(session, observation)
            await db.committed()
            listed.append(registry.response(session)["openRequests"])
        db.close()
        return streamed, listed

    assert asyncio.run(open_request_counts()) == ([0, 1], [0, 1])
