"""Budgets for a session and for a day. Past one, a running agent is interrupted and asks."""

from contextlib import suppress

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.services.interrupts import Interrupts
from shepherd.services.outbox import Outbox
from shepherd.services.supervisor import Supervisor
from shepherd.services.usage import Usage
from shepherd.store import facts
from shepherd.store.usage import day_of
from shepherd.tools.clock import now_ms

_SESSION, _DAY = "session", "day"


class Budgets:
    def __init__(
        self,
        supervisor: Supervisor,
        usage: Usage,
        interrupts: Interrupts,
        outbox: Outbox,
        daily_usd: float | None,
    ) -> None:
        self._supervisor, self._usage, self._daily_usd = supervisor, usage, daily_usd
        self._interrupts, self._outbox = interrupts, outbox

    def todays_usd(self) -> float | None:
        """Return the daily budget, as the user may have raised it for today."""
        raised: dict[str, float] = facts.get(self._supervisor.db, "raised daily budget", {})
        return self._daily_usd and raised.get(day_of(now_ms()), self._daily_usd)

    def why_hold(self) -> str | None:
        budget = self.todays_usd() if self._daily_usd else None
        if budget and (spent := self._usage.spent_today_usd()) >= budget:
            return f"Today's agents have cost ${spent:.2f}, and the day's budget is ${budget:.2f}."
        return None

    async def tend(self, session: SessionRecord) -> None:
        state, spent = session.state, session.priced_cost_usd
        works = state.phase == "working" or state.live_subagents
        if not works or not session.workspace or any(r.origin == "budget" for r in state.requests):
            return
        if session.budget_usd and spent >= (
            budget := session.raised_budget_usd or session.budget_usd
        ):
            which, more = _SESSION, session.budget_usd
            text = f"{session.name} has cost ${spent:.2f}, and its budget is ${budget:.2f}."
        elif self._daily_usd and (why := self.why_hold()):
            which, more, text = _DAY, self._daily_usd, why
        else:
            return
        with suppress(ShepherdError):
            await self._interrupts.interrupt(session, with_subagents=True)
        dialog = seen.Dialog(
            kind="dialog",
            title=f"The {which}'s budget is spent",
            text=text,
            options=(f"Yes, go on for another ${more:.2f}", "No, leave it stopped"),
        )
        asked = seen.UserNeeded(at=now_ms(), dialog=dialog, origin="budget", key=which)
        self._supervisor.observe(session, asked)

    def decide(self, session: SessionRecord, request: OpenRequest, *, go_on: bool) -> None:
        settled = [(session, request)]
        if go_on and request.digest == _SESSION:
            session.raised_budget_usd = session.priced_cost_usd + (session.budget_usd or 0)
        elif go_on:  # One yes covers every agent that the day's budget has stopped.
            raised = self._usage.spent_today_usd() + (self._daily_usd or 0)
            facts.put(self._supervisor.db, "raised daily budget", {day_of(now_ms()): raised})
            everyone = ((s, r) for s in self._supervisor.listed() for r in s.state.requests)
            settled = [(s, r) for s, r in everyone if (r.origin, r.digest) == ("budget", _DAY)]
        for stopped, its_request in settled:
            self._supervisor.observe(stopped, seen.Answered(at=now_ms(), request_id=its_request.id))
            if go_on:
                self._outbox.enqueue(stopped, "A budget stopped you, and has been raised. Go on.")
