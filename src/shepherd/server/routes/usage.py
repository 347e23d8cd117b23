"""Routes for tokens, cost and limits."""

from datetime import date
from typing import Annotated

from fastapi import Query

from shepherd.domain import responses
from shepherd.domain.errors import WrongState
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api")


@router.get("/sessions/{id}/usage")
async def session_usage(services: TheServices, session: TheSession) -> responses.SessionUsage:
    if session.definition:
        raise WrongState(
            f"{session.definition.label} does not report its tokens. Look in its own terminal."
        )
    await services.usage.refresh(session)
    return services.usage.of_session(session)


@router.get("/usage")
async def all_usage(
    services: TheServices,
    days: Annotated[int, Query(ge=1, le=3_660)] = 30,
    day: date | None = None,
) -> responses.Usage:
    """Return the usage of the last `days` days, or only that of `day` if it is given."""
    await services.usage.refresh(*services.registry.listed())
    return {
        **(services.usage.of_day(day) if day else services.usage.of_all(days)),
        "limits": services.limits.response(),
        "dailyBudgetUsd": services.budgets.todays_usd(),
    }
