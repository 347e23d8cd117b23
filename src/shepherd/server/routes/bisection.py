"""Routes that find the turn that made a command fail."""

from shepherd.bisection.schemas import NewBisection
from shepherd.domain.bisection_responses import Bisection
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api/sessions/{id}/bisect")


@router.post("", status_code=202)
async def bisect(services: TheServices, session: TheSession, body: NewBisection) -> Bisection:
    return await services.bisections.start(session, body.command)


@router.get("")
async def get_bisection(services: TheServices, session: TheSession) -> Bisection:
    return services.bisections.latest(session)


@router.delete("")
async def cancel_bisection(services: TheServices, session: TheSession) -> Bisection:
    return services.bisections.cancel(session)
