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
        due = [
            s
            for s in supervisor.listed()
            if s.queue.steps or s.state.status[0] in ("running", "blocked")
        ]
        await asyncio.gather(*map(look_over, due))
