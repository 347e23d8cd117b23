"""Tracks each provider's usage limits, and resumes an agent after its limit has reset."""

from dataclasses import dataclass

from shepherd.domain import responses
from shepherd.domain.events import LimitsChanged, LimitsReported
from shepherd.domain.session import MINUTE_MS, SessionRecord
from shepherd.providers import registry as providers
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.poller import Poller
from shepherd.settings import Settings
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

_NAMES = {"fiveHour": "5-hour", "sevenDay": "7-day"}
_LONGEST_RETRY_MS = 30 * 60_000
# Claude Code can take two minutes to resume by itself. After this long, assume that it will not.
_OWN_RESUME_WITHIN_MS = 15 * 60_000
_RESET_BACKOFF_AFTER_MS = 60 * 60_000
_OWN_TURN_WITHIN_MS = 15_000

_Windows = dict[str, responses.LimitWindow]


def _fact(provider: str) -> str:
    return "limits" if provider == providers.DEFAULT else f"limits of {provider}"


@dataclass(eq=False)
class PlanLimits:
    _db: Database
    _events: EventBus
    _registry: SessionRegistry
    _poller: Poller
    _outbox: Outbox
    _settings: Settings

    def __post_init__(self) -> None:
        self._windows: dict[str, _Windows] = {
            name: facts.get(self._db, _fact(name), {}) for name in providers.BUILT_IN
        }
        self._auto_continue_seen_at: dict[str, int] = {}
        self._events.on(LimitsReported, self._report)

    def _report(self, event: LimitsReported) -> None:
        """Merge in one agent's report. It may be stale, so keep the highest use in each window."""
        provider = event.session.agent_provider
        known = dict(earlier := self._windows.get(provider, {}))
        for name, window in event.windows.items():
            views = (window, known.get(name, window))
            known[name] = max(views, key=lambda view: (view["resetsAt"], view["usedPct"]))
        if known != earlier:
            self._windows[provider] = known
            facts.put(self._db, _fact(provider), known)
            self._events.publish(LimitsChanged(self.response()))

    def response(self) -> responses.Limits:
        return {
            **self._plan(providers.DEFAULT),
            "byProvider": {name: self._plan(name) for name in self._windows if self._current(name)},
            "holdPct": self._settings.usage_hold_pct,
        }

    def holds(self) -> dict[str, str]:
        """Say, for each provider whose tasks the backlog should not start now, why not."""
        held: dict[str, str] = {}
        for session in self._registry.sessions.values():
            if session.state.phase == "limit" and now_ms() < self._due_at(session):
                why = f"{session.name} has hit a limit, which has not reset yet."
                held.setdefault(session.agent_provider, why)
        for provider in self._windows:
            whose = "the" if provider == providers.DEFAULT else f"{provider}'s"
            for name, window in reversed(self._current(provider).items()):
                if (used := window["usedPct"]) >= self._settings.usage_hold_pct:
                    why = f"{used:g}% of {whose} {_NAMES[name]} limit is used, until it resets."
                    held[provider] = why
        return held

    async def check(self, session: SessionRecord) -> None:
        """Prompt an agent to continue, once, after the limit that stopped it has reset."""
        stopped_at, now = session.state.phase_at, now_ms()
        if session.state.phase != "limit" or session.tended_stop == stopped_at:
            return
        if session.state.outwaits_limit:
            return
        due_at = self._due_at(session)
        if now < due_at or not session.workspace or self._registry.queued_messages.get(session.id):
            return
        screen = (await self._poller.poll_now(session)).screen
        if screen and screen.goes_on_by_itself and now < due_at + _OWN_RESUME_WITHIN_MS:
            self._auto_continue_seen_at[session.id] = now
        # Claude Code takes its notice off the screen a moment before its own turn is reported.
        is_continuing = now - self._auto_continue_seen_at.get(session.id, 0) < _OWN_TURN_WITHIN_MS
        if not is_continuing and session.state.phase_at == stopped_at:
            session.limit_retries, session.tended_stop = self._retries(session) + 1, stopped_at
            self._outbox.enqueue(session, "The limit should have reset. Go on where you stopped.")

    def _current(self, provider: str) -> _Windows:
        return {name: w for name, w in self._windows[provider].items() if w["resetsAt"] > now_ms()}

    def _plan(self, provider: str) -> responses.PlanWindows:
        current = self._current(provider)
        return {"fiveHour": current.get("fiveHour"), "sevenDay": current.get("sevenDay")}

    def _due_at(self, session: SessionRecord) -> int:
        state, windows = session.state, self._windows.get(session.agent_provider, {})
        stopped_at, in_message = state.phase_at, providers.of(session).limit_resets_at
        full = [w["resetsAt"] for w in windows.values() if w["usedPct"] >= 100]
        named = state.limit_resets_at or in_message(state.message, stopped_at)
        # A window's reset time is exact, but a limit on one model can outlast every window.
        if (reset := max(full, default=0)) > stopped_at and reset > (named or 0) - MINUTE_MS:
            return reset
        # A plain rate limit gives no reset time, so back off exponentially.
        retry_ms = int(self._settings.limit_retry_s * 1000)
        pause_ms = min(retry_ms * 2 ** min(self._retries(session), 20), _LONGEST_RETRY_MS)
        return named if named and named > stopped_at else stopped_at + pause_ms

    def _retries(self, session: SessionRecord) -> int:
        recent = session.state.phase_at - session.tended_stop < _RESET_BACKOFF_AFTER_MS
        return session.limit_retries if recent else 0
