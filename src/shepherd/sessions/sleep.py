"""Ends finished agents that nobody looks at, and wakes them in the same conversation."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from shepherd.domain import events, sleep
from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, StorageFailed, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.hosts.local import LocalHost
from shepherd.providers import registry as providers
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.status.poller import Poller
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

_LONGEST_GAP_S = 30
_WAKE_TIMEOUT_S = 10


@dataclass(eq=False)
class Sleep:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _host: LocalHost
    _launcher: Launcher
    _sessions: Sessions
    _poller: Poller
    _after_s: float

    def __post_init__(self) -> None:
        self._viewed_at: defaultdict[str, int] = defaultdict(int)
        self._settling = self._background.runner("sleeping agents")
        self._events.on_session([events.MessageChanged], self._settle)
        self._events.on(events.StateLoaded, lambda _: [*map(self._settle, self._registry.listed())])
        self._events.on(events.SessionArchived, lambda e: self._viewed_at.pop(e.session.id, None))
        if self._after_s:
            every_s = min(max(self._after_s / 4, 0.25), _LONGEST_GAP_S)
            loop = Periodic("sleep", self._end_unused_agents, every_s, first_after_s=every_s)
            self._background.add_loop(loop)

    def note_viewed(self, session_id: str) -> None:
        if session_id in self._registry.sessions:
            self._viewed_at[session_id] = now_ms()

    async def sleep(self, session: SessionRecord) -> None:
        """Return once the agent has no process. Raises WrongState if it must stay awake."""
        require_own_terminal(session)
        registry = self._registry
        await registry.until(session, lambda: not session.state.waking_to, _WAKE_TIMEOUT_S)
        async with registry.lifecycle[session.id], registry.keyboard[session.id]:
            if not session.state.asleep:
                if why := await self._fall_asleep(session):
                    raise WrongState(f"{session.name} cannot sleep: {why}.")
            elif session.on_host:
                await self._end_agent(session)
        self._settle(session)

    async def wake(self, session: SessionRecord) -> None:
        """Start a sleeping agent. Any other is left as it is. If it cannot start, it is `lost`."""
        self.note_viewed(session.id)
        if not session.state.asleep:
            return
        registry = self._registry
        async with registry.lifecycle[session.id]:
            if not session.state.asleep:
                return
            try:
                await self._launcher.stop(session)
                if not await _can_resume(session):
                    raise WrongState(
                        "Its conversation has been deleted. `shepherd resume` starts a new one."
                    )
                await self._sessions.launch_again(session)
            except StorageFailed:
                raise
            except (ShepherdError, OSError) as error:
                registry.observe(session, seen.SleepChanged(at=now_ms(), asleep=False))
                registry.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
                session.note = f"It could not be woken. {error}"
                raise
            finally:
                registry.announce(session)
            await self._db.committed()

    def _settle(self, session: SessionRecord) -> None:
        """Wake an agent that has a message, and finish a sleep that a crash has cut short."""
        if session.state.asleep and self._registry.queued_messages.get(session.id):
            self._settling.start_or_repeat((session.id, "wake"), partial(self.wake, session))
        elif session.state.asleep and session.on_host:
            self._settling.start(session.id, partial(self._finish_sleep, session))

    async def _finish_sleep(self, session: SessionRecord) -> None:
        async with self._registry.lifecycle[session.id]:
            if session.state.asleep:
                await self._end_agent(session)

    async def _end_unused_agents(self) -> None:
        for session in self._registry.listed():
            state = session.state
            used_at = max(state.status_at, state.phase_at, self._viewed_at.get(session.id, 0))
            is_due = now_ms() - used_at >= self._after_s * 1000
            if is_due and session.workspace and session.on_host and not self._obstacle(session):
                await self._settling.run_briefly(session.id, partial(self.sleep, session), 1)

    def _obstacle(self, session: SessionRecord) -> str | None:
        return sleep.obstacle(session, self._registry.queued_messages.get(session.id, 0))

    async def _fall_asleep(self, session: SessionRecord) -> str | None:
        """Return why the agent must stay awake, if it must."""
        began_at = now_ms()
        if why := self._obstacle(session):
            return why
        if not await _can_resume(session):
            return "its CLI has not stored the conversation"
        if await self._host.has_detached_processes(session):
            return "it has left a process running, which would end with its sandbox"
        screen, poll = await self._host.screen_text(session), await self._poller.poll_now(session)
        if poll.attended or poll.draft:
            self.note_viewed(session.id)
        if why := self._obstacle(session) or sleep.obstacle_in_terminal(session, poll):
            return why
        if self._viewed_at.get(session.id, 0) > began_at:
            return "someone has just opened it"
        mode = poll.screen.mode if poll.screen and poll.screen.mode != "unknown" else None
        self._registry.observe(session, seen.SleepChanged(at=now_ms(), asleep=True, mode=mode))
        await self._db.committed()
        await self._end_agent(session, screen["text"])
        return None

    async def _end_agent(self, session: SessionRecord, screen: str | None = None) -> None:
        registry = self._registry
        await self._launcher.stop(session)
        session.token_hash = None
        if screen is not None:
            self._host.keep_screen(session, screen)
        if session.state.asleep:
            summary = "The agent has gone to sleep. A message or its terminal wakes it."
            registry.record_own_event(session, now_ms(), "Sleep", summary, {})
        else:  # It began a turn just as it was ended.
            registry.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
        registry.announce(session)
        await self._db.committed()


async def _can_resume(session: SessionRecord) -> bool:
    transcripts = providers.of(session).transcripts
    return transcripts is None or await asyncio.to_thread(transcripts.can_resume, session)
