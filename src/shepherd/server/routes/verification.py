"""Routes for verdicts, test runs and trial merges."""

from shepherd.domain.verification_responses import TrialMerge, Verification, WholeRun
from shepherd.server.context import TheServices, TheSession, new_router
from shepherd.server.routes.review import Told
from shepherd.verification.schemas import NewVerification

router = new_router("/api")


@router.post("/sessions/{id}/verify", status_code=202)
async def verify(
    services: TheServices, session: TheSession, body: NewVerification | None = None
) -> Verification:
    return await services.verifications.start(session, fresh=bool(body and body.fresh))


@router.delete("/sessions/{id}/verify")
async def cancel_verification(services: TheServices, session: TheSession) -> Verification:
    return await services.verifications.cancel(session)


@router.post("/sessions/{id}/verify/send")
async def send_verdict(services: TheServices, session: TheSession) -> Told:
    return {"ok": True, "messageId": await services.reports.send_verdict(session)}


@router.get("/test-runs/{id}")
async def get_test_run(services: TheServices, id: str) -> WholeRun:
    return services.test_runner.get(id)


@router.get("/trial-merges")
async def list_trial_merges(services: TheServices) -> list[TrialMerge]:
    return services.trial_merges.listed
