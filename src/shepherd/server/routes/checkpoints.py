"""Routes for checkpoints, rewinds and forks."""

from shepherd.domain.checkpoint_responses import Checkpoint
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api")


@router.get("/sessions/{id}/checkpoints")
async def list_checkpoints(services: TheServices, session: TheSession) -> list[Checkpoint]:
    """List them oldest first. Turn 0 is the start, and turn n is the end of the nth turn."""
    return (await services.checkpoints.history(session)).response()
