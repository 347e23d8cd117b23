"""Routes that read what hooks have reported."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from shepherd.api.context import TheCore, TheSession
from shepherd.domain import shapes
from shepherd.domain.errors import NotFound
from shepherd.domain.session import roster
from shepherd.store import timeline

router = APIRouter(prefix="/api")

_RECENT = 50
_MAX_PAGE = 1_000
MAX_SEQ = 2**53


@router.get("/sessions/{id}/hooks", response_model=list[shapes.Event])
async def recent_events(core: TheCore, session: TheSession) -> Response:
    page = timeline.page(core.db, session.id, session.event_count - _RECENT, _RECENT)
    return Response(page, media_type="application/json")


@router.get("/sessions/{id}/events", response_model=list[shapes.Event])
async def list_events(
    core: TheCore,
    session: TheSession,
    after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    limit: Annotated[int, Query(ge=1)] = _MAX_PAGE,
) -> Response:
    page = timeline.page(core.db, session.id, after, min(limit, _MAX_PAGE))
    return Response(page, media_type="application/json")


@router.get("/sessions/{id}/events/{seq}")
async def get_event(
    core: TheCore, session: TheSession, seq: Annotated[int, Path(ge=0, le=MAX_SEQ)]
) -> shapes.Event:
    if event := timeline.whole(core.db, session.id, seq):
        return event
    raise NotFound(f"There is no event {seq}. This session has {session.event_count}.")


@router.get("/subagents")
async def list_subagents(core: TheCore) -> dict[str, list[shapes.Subagent]]:
    sessions = core.supervisor.listed()
    return {session.id: roster(session.state) for session in sessions if session.state.subagents}
