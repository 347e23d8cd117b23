"""Pull requests and issue intake."""

from shepherd.domain.shipping_responses import Intake, PullRequest
from shepherd.forges.schemas import NewMerge, NewPullRequest
from shepherd.server.context import TheCore, TheSession, new_router
from shepherd.server.routes.sessions import Queued

router = new_router("/api")


@router.post("/sessions/{id}/pr")
async def open_pull_request(
    core: TheCore, session: TheSession, body: NewPullRequest | None = None
) -> PullRequest:
    await core.pulls.open(session, body or NewPullRequest())
    return core.pulls.of(session)


@router.get("/sessions/{id}/pr")
async def get_pull_request(core: TheCore, session: TheSession) -> PullRequest:
    return core.pulls.of(session)


@router.post("/sessions/{id}/pr/refresh")
async def refresh_pull_request(core: TheCore, session: TheSession) -> PullRequest:
    await core.pulls.refresh(session)
    return core.pulls.of(session)


@router.post("/sessions/{id}/pr/send")
async def send_feedback(core: TheCore, session: TheSession) -> Queued:
    return {"ok": True, "messageId": await core.pulls.send(session)}


@router.post("/sessions/{id}/pr/merge")
async def merge_pull_request(
    core: TheCore, session: TheSession, body: NewMerge | None = None
) -> PullRequest:
    await core.pulls.merge(session, body or NewMerge())
    return core.pulls.of(session)


@router.get("/intake")
async def list_intake(core: TheCore) -> list[Intake]:
    return core.intake.listed()


@router.post("/intake/refresh")
async def refresh_intake(core: TheCore) -> list[Intake]:
    await core.intake.look()
    return core.intake.listed()
