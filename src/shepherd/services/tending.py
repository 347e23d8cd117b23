"""Looks over every agent for what has come due: a nudge, a reset limit, a spent budget."""

import asyncio
import logging

from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord
from shepherd.services.budgets import Budgets
from shepherd.services.build_queues import BuildQueues
from shepherd.services.limits import Limits
from shepherd.services.supervisor import Supervisor

log = logging.getLogger(__name__)

_EVERY_S = 0.5


async def tend(
    supervisor: Supervisor, queues: BuildQueues, limits: Limits, budgets: Budgets
) -> None:
    """Each check goes by the stored state alone, so a crash makes none of them late or double."""

    async def look_over(session: SessionRecord) -> None:
        try:
            queues.tend(session)
            await limits.tend(session)
            await budgets.tend(session)
        except ShepherdError as error:
            log.debug("Will look at session %s again: %s", session.id, error)
        except Exception:
            log.exception("Could not look over session %s", session.id)

    while True:
        await asyncio.sleep(_EVERY_S)
        try:
            day_is_spent = bool(budgets.why_hold())
        except Exception:
            log.exception("Could not check the day's budget")
            continue
        due = [s for s in supervisor.sessions.values() if _may_be_due(s, day_is_spent)]
        await asyncio.gather(*map(look_over, due))


def _may_be_due(session: SessionRecord, day_is_spent: bool) -> bool:
    state, budget = session.state, session.raised_budget_usd or session.budget_usd
    if session.archived_at or session.preparing:
        return False
    is_spent = day_is_spent or (budget is not None and session.priced_cost_usd >= budget)
    works = is_spent and (state.phase == "working" or state.live_subagents)
    return bool(works or session.queue.steps or state.phase == "limit")
