"""Pull requests and issue intake."""

from shepherd.domain.shipping_responses import Intake, PullRequest
from shepherd.forges.schemas import NewMerge, NewPullRequest
from shepherd.server.context import TheServices, TheSession, new_router
from shepherd.server.routes.sessions import Queued

router = new_router("/api")


@router.post("/sessions/{id}/pr")
async def open_pull_request(
    services: TheServices, session: TheSession, body: NewPullRequest | None = None
) -> PullRequest:
    await services.pulls.open(session, body or NewPullRequest())
    return services.pulls.of(session)


@router.get("/sessions/{id}/pr")
async def get_pull_request(services: TheServices, session: TheSession) -> PullRequest:
    return services.pulls.of(session)


@router.post("/sessions/{id}/pr/refresh")
async def refresh_pull_request(services: TheServices, session: TheSession) -> PullRequest:
    await services.pulls.refresh(session)
    return services.pulls.of(session)


@router.post("/sessions/{id}/pr/send")
async def send_feedback(services: TheServices, session: TheSession) -> Queued:
    return {"ok": True, "messageId": await services.pulls.send(session)}


@router.post("/sessions/{id}/pr/merge")
async def merge_pull_request(
    services: TheServices, session: TheSession, body: NewMerge | None = None
) -> PullRequest:
    await services.pulls.merge(session, body or NewMerge())
    return services.pulls.of(session)


@router.get("/intake")
async def list_intake(services: TheServices) -> list[Intake]:
    return services.intake.listed()


@router.post("/intake/refresh")
async def refresh_intake(services: TheServices) -> list[Intake]:
    await services.intake.poll()
    return services.intake.listed()
