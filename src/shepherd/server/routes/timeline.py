"""Routes that read a session's history: its events, conversations, images and viewed snapshots."""

import asyncio
from typing import Annotated, Any

from fastapi import Path, Query, Response

from shepherd.domain import responses
from shepherd.domain.errors import NotFound
from shepherd.domain.session import ACTIVITY_MINUTES, MINUTE_MS, roster
from shepherd.server.context import TheServices, TheSession, new_router
from shepherd.sessions import conversations
from shepherd.store import timeline
from shepherd.store.reader import Reads
from shepherd.system.clock import now_ms

router = new_router("/api")

_RECENT = 50
_MAX_PAGE = 1_000
MAX_SEQ = 2**53

Position = Annotated[int | None, Query(ge=0, le=MAX_SEQ)]
ImageId = Annotated[str, Path(alias="imageId")]

_IMAGE: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}
_ONLY_AN_IMAGE = {"x-content-type-options": "nosniff", "content-security-policy": "sandbox"}


@router.get("/sessions/{id}/hooks", response_model=list[responses.Event])
async def recent_events(services: TheServices, session: TheSession) -> Response:
    page = timeline.page(services.db, session.id, session.event_count - _RECENT, _RECENT)
    return Response(page, media_type="application/json")


@router.get("/sessions/{id}/events", response_model=list[responses.Event])
async def list_events(
    services: TheServices,
    session: TheSession,
    after: Annotated[int, Query(ge=0, le=MAX_SEQ)] = 0,
    before: Position = None,
    limit: Annotated[int, Query(ge=1)] = _MAX_PAGE,
    failures: bool = False,
) -> Response:
    limit = min(limit, _MAX_PAGE)

    def read(db: Reads) -> bytes:
        if before is None:
            return timeline.page(db, session.id, after, limit, only_failures=failures)
        return timeline.page_before(db, session.id, after, before, limit, only_failures=failures)

    page = await services.db.reader.run(read)
    return Response(page, media_type="application/json")


@router.get("/sessions/{id}/events/{seq}")
async def get_event(
    services: TheServices, session: TheSession, seq: Annotated[int, Path(ge=0, le=MAX_SEQ)]
) -> responses.Event:
    if event := timeline.whole(services.db, session, seq):
        return event
    raise NotFound(f"There is no event {seq}. This session has {session.event_count}.")


@router.get("/subagents")
async def list_subagents(services: TheServices) -> dict[str, list[responses.Subagent]]:
    sessions = services.registry.listed()
    return {session.id: roster(session.state) for session in sessions if session.state.subagents}


@router.get("/sessions/{id}/conversation")
async def get_conversation(
    services: TheServices,
    session: TheSession,
    before: Position = None,
    after: Position = None,
    conversation: str | None = None,
) -> responses.Conversation:
    return await conversations.read(services.db, session, before, after, conversation)


@router.get(
    "/sessions/{id}/conversation/images/{imageId}", response_class=Response, responses=_IMAGE
)
async def get_conversation_image(
    session: TheSession, image_id: ImageId, conversation: str | None = None
) -> Response:
    image = await conversations.read_image(session, image_id, conversation)
    return Response(image.data, media_type=image.media_type, headers=_ONLY_AN_IMAGE)


@router.get("/sessions/{id}/images/{imageId}", response_class=Response, responses=_IMAGE)
async def get_uploaded_image(
    services: TheServices, session: TheSession, image_id: ImageId
) -> Response:
    path = services.images.path(session.id, image_id)
    media_type = "image/jpeg" if path.suffix == ".jpg" else f"image/{path.suffix[1:]}"
    data = await asyncio.to_thread(path.read_bytes)
    return Response(data, media_type=media_type, headers=_ONLY_AN_IMAGE)


@router.get("/sessions/{id}/looks")
async def list_looks(services: TheServices, session: TheSession) -> list[str]:
    """List the last two snapshots that were marked as seen, newest first."""
    return await services.diffs.last_looks(session)


@router.get("/activity")
async def get_activity(services: TheServices) -> responses.Activity:
    newest = now_ms() // MINUTE_MS
    buckets = range(newest - ACTIVITY_MINUTES + 1, newest + 1)
    counts = {
        session.id: [session.events_by_minute.get(bucket, 0) for bucket in buckets]
        for session in services.registry.listed()
    }
    ends_at = (newest + 1) * MINUTE_MS
    return {"bucketMs": MINUTE_MS, "endsAt": ends_at, "counts": counts}
