"""Routes for attempts at one task."""

from typing import Annotated

from fastapi import Query

from shepherd.attempts.schemas import KeptAttempt, NewAttempts
from shepherd.domain.attempt_responses import Comparison, StartedAttempts
from shepherd.domain.shipping_responses import Diff
from shepherd.schemas import Line
from shepherd.server.context import TheServices, new_router

router = new_router("/api/attempts")


@router.post("", status_code=201)
async def start_attempts(services: TheServices, body: NewAttempts) -> StartedAttempts:
    return await services.attempts.start(body, await services.existing_work.capture(body))


@router.get("/{id}")
async def compare_attempts(services: TheServices, id: str) -> Comparison:
    return services.comparisons.of(id)


@router.get("/{id}/diff")
async def diff_attempts(
    services: TheServices, id: str, old: Annotated[Line, Query(alias="from")], to: Line
) -> Diff:
    return await services.comparisons.diff(id, old, to)


@router.post("/{id}/keep")
async def keep_attempt(services: TheServices, id: str, body: KeptAttempt) -> Comparison:
    await services.attempts.keep(id, body.session_id)
    return services.comparisons.of(id)
