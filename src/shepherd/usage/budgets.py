"""Enforces the session and daily budgets: interrupts an agent that exceeds one, and asks."""

from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain import observations as seen
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.sessions.input.interrupts import Interrupts
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.store.usage import day_of
from shepherd.system.clock import now_ms
from shepherd.usage.costs import Usage

_SESSION, _DAY = "session", "day"
_CONTINUE_PROMPT = "A budget stopped you, and has been raised. Go on."


class _Spent(NamedTuple):
    which: str
    more_usd: float
    text: str


@dataclass(eq=False)
class Budgets:
    _db: Database
    _registry: SessionRegistry
    _usage: Usage
    _interrupts: Interrupts
    _outbox: Outbox
    _questions: Questions
    _daily_usd: float | None

    def __post_init__(self) -> None:
        self._questions.register("budget", self._decide, forward=None)

    def todays_usd(self) -> float | None:
        """Return the daily budget, as the user may have raised it for today."""
        raised: dict[str, float] = facts.get(self._db, "raised daily budget", {})
        return self._daily_usd and raised.get(day_of(now_ms()), self._daily_usd)

    def why_hold(self) -> str | None:
        budget = self.todays_usd() if self._daily_usd else None
        if budget and (spent := self._usage.spent_today_usd()) >= budget:
            return f"Today's agents have cost ${spent:.2f}, and the day's budget is ${budget:.2f}."
        return None

    def is_spent(self, session: SessionRecord) -> bool:
        """Say whether the session's own budget is spent. The daily budget plays no part."""
        return self._own_budget_spent(session) is not None

    async def check(self, session: SessionRecord) -> None:
        """Interrupt an agent that is over budget, and ask the user once it has stopped.

        Raises ShepherdError if the agent does not stop. The next call tries again.
        """
        if not session.workspace or (session.definition and not session.definition.interrupt_keys):
            return
        if is_working(session) and self._spent(session):
            self._set_stopping(session, True)
            await self._db.committed()
            await self._interrupts.interrupt(session, with_subagents=True)
        spent = self._spent(session)
        if not session.stopping_for_budget or (spent and is_working(session)):
            return
        self._set_stopping(session, False)
        if is_working(session) or session.state.ended or _is_asking(session):
            return
        if spent is None:  # The user has since raised the daily budget for another agent.
            self._outbox.enqueue(session, _CONTINUE_PROMPT)
            return
        dialog = seen.Dialog(
            kind="dialog",
            title=f"The {spent.which}'s budget is spent",
            text=spent.text,
            options=(f"Yes, go on for another ${spent.more_usd:.2f}", "No, leave it stopped"),
        )
        self._questions.show(session, "budget", dialog, spent.which)

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        request, go_on, _ = choice
        settled = [(session, request)]
        if go_on and request.digest == _SESSION:
            team = self._registry.team_of(session)
            self._raise_budget(team[0], sum(member.priced_cost_usd for member in team))
            settled = _asking(team, _SESSION)
        elif go_on:  # One yes covers every agent that the day's budget has stopped.
            raised = self._usage.spent_today_usd() + (self._daily_usd or 0)
            facts.put(self._db, "raised daily budget", {day_of(now_ms()): raised})
            settled = _asking(self._registry.listed(), _DAY)
        for stopped, its_request in settled:
            self._registry.observe(stopped, seen.Answered(at=now_ms(), request_id=its_request.id))
            if go_on:
                self._outbox.enqueue(stopped, _CONTINUE_PROMPT)

    def _raise_budget(self, session: SessionRecord, spent_usd: float) -> None:
        session.raised_budget_usd = spent_usd + (session.budget_usd or 0)
        self._registry.save(session)

    def _spent(self, session: SessionRecord) -> _Spent | None:
        if spent := self._own_budget_spent(session):
            return spent
        if self._daily_usd and (why := self.why_hold()):
            return _Spent(_DAY, self._daily_usd, why)
        return None

    def _own_budget_spent(self, session: SessionRecord) -> _Spent | None:
        """A lead and its tasks share the lead's budget."""
        if not session.budget_usd:
            return None
        owner, *tasks = team = self._registry.team_of(session)
        cost = sum(member.priced_cost_usd for member in team)
        budget = owner.raised_budget_usd or owner.budget_usd
        if not (owner.budget_usd and budget and cost >= budget):
            return None
        who = f"{owner.name} and its tasks have" if tasks else f"{owner.name} has"
        text = f"{who} cost ${cost:.2f}, and its budget is ${budget:.2f}."
        return _Spent(_SESSION, owner.budget_usd, text)

    def _set_stopping(self, session: SessionRecord, is_stopping: bool) -> None:
        if session.stopping_for_budget != is_stopping:
            session.stopping_for_budget = is_stopping
            self._registry.announce(session)


def is_working(session: SessionRecord) -> bool:
    return session.state.phase == "working" or bool(session.state.live_subagents)


def _asking(sessions: list[SessionRecord], which: str) -> list[tuple[SessionRecord, OpenRequest]]:
    asked = ((session, request) for session in sessions for request in session.state.requests)
    return [(s, r) for s, r in asked if (r.origin, r.digest) == ("budget", which)]


def _is_asking(session: SessionRecord) -> bool:
    return any(request.origin == "budget" for request in session.state.requests)
