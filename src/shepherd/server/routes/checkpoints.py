"""Routes for checkpoints, rewinds and forks."""

from shepherd.checkpoints.schemas import NewFork, NewRewind
from shepherd.domain.checkpoint_responses import Checkpoint
from shepherd.domain.responses import RewoundSession, Session
from shepherd.domain.shipping_responses import Diff
from shepherd.schemas import Line
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api")


@router.get("/sessions/{id}/checkpoints")
async def list_checkpoints(services: TheServices, session: TheSession) -> list[Checkpoint]:
    """List them oldest first. Turn 0 is the start, and turn n is the end of the nth turn."""
    return (await services.checkpoints.history(session)).response()


@router.get("/sessions/{id}/checkpoints/{checkpoint}/diff")
async def get_turn_diff(
    services: TheServices, session: TheSession, checkpoint: str, file: Line | None = None
) -> Diff:
    since, head = (await services.checkpoints.history(session)).find(checkpoint).turn_snapshots()
    return await services.diffs.of(session, head=head, since=since, path=file)


@router.post("/sessions/{id}/rewind")
async def rewind_session(
    services: TheServices, session: TheSession, body: NewRewind
) -> RewoundSession:
    """Answer once the files are back. The agent is then starting again."""
    next_prompt, notes = await services.rewinds.rewind(session, body)
    return {**services.registry.response(session), "nextPrompt": next_prompt, "notes": notes}


@router.post("/sessions/{id}/fork", status_code=201)
async def fork_session(
    services: TheServices, session: TheSession, body: NewFork | None = None
) -> Session:
    return services.registry.response(await services.forks.fork(session, body or NewFork()))
