"""Periodically checks each session for a spent budget, a due nudge, or a limit that has reset."""

from functools import partial

from shepherd.domain.session import SessionRecord
from shepherd.plans.build_queues import BuildQueues
from shepherd.sessions.registry import SessionRegistry
from shepherd.system.background import Background
from shepherd.system.periodic import Periodic
from shepherd.usage.budgets import Budgets, is_working
from shepherd.usage.plan_limits import PlanLimits

_EVERY_S = 0.5


def start_session_checks(
    background: Background,
    registry: SessionRegistry,
    queues: BuildQueues,
    limits: PlanLimits,
    budgets: Budgets,
) -> None:
    """Start the checks. They use only stored state, so a crash cannot delay or repeat them.

    Each session is checked in its own task, so an agent that is slow to stop delays no other.
    """
    checks = background.runner("session checks")

    async def check(session: SessionRecord) -> None:
        # First, so that no nudge goes to an agent that its budget has stopped.
        await budgets.check(session)
        queues.check(session)
        await limits.check(session)

    async def start_due_checks() -> None:
        day_is_spent = bool(budgets.why_hold())
        for session in registry.sessions.values():
            if _may_be_due(session, budgets, day_is_spent):
                checks.start(session.id, partial(check, session))

    name = "budgets and limits"
    background.add_loop(Periodic(name, start_due_checks, _EVERY_S, first_after_s=_EVERY_S))


def _may_be_due(session: SessionRecord, budgets: Budgets, day_is_spent: bool) -> bool:
    state = session.state
    if session.archived_at or session.preparing or state.catching_up:
        return False
    overspends = is_working(session) and (day_is_spent or budgets.is_spent(session))
    must_stop = session.stopping_for_budget or overspends
    return bool(must_stop or session.queue.steps or state.phase == "limit")
