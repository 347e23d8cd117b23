"""Diffs, collisions, reviews and landings."""

from typing import Annotated, Literal

from fastapi import Query
from typing_extensions import TypedDict

from shepherd import schemas
from shepherd.domain import shipping_responses as shapes
from shepherd.server.context import OK, Ok, TheCore, TheSession, new_router

router = new_router("/api")


class Told(TypedDict):
    ok: Literal[True]
    messageId: str


@router.get("/sessions/{id}/diff")
async def get_diff(
    core: TheCore,
    session: TheSession,
    since: Annotated[schemas.Commit | None, Query()] = None,
    head: Annotated[schemas.Commit | None, Query()] = None,
    file: Annotated[schemas.Line | None, Query()] = None,
) -> shapes.Diff:
    return await core.diffs.of(session, head=head, since=since, path=file)


@router.post("/sessions/{id}/seen")
async def mark_seen(core: TheCore, session: TheSession, body: schemas.Seen) -> Ok:
    await core.diffs.mark_seen(session, body.head)
    return OK


@router.post("/sessions/{id}/comments")
async def send_comments(core: TheCore, session: TheSession, body: schemas.NewComments) -> Told:
    return {"ok": True, "messageId": await core.diffs.comment(session, body)}


@router.get("/collisions")
async def list_collisions(core: TheCore) -> list[shapes.Collision]:
    return core.collisions.found


@router.post("/sessions/{id}/collisions/tell")
async def tell_of_collisions(core: TheCore, session: TheSession) -> Told:
    return {"ok": True, "messageId": await core.collisions.tell(session)}


@router.post("/sessions/{id}/land", status_code=202)
async def land(
    core: TheCore, session: TheSession, body: schemas.NewLanding | None = None
) -> shapes.Landing:
    return (await core.landings.request(session, body or schemas.NewLanding())).shape()


@router.get("/landings")
async def list_landings(core: TheCore) -> list[shapes.Landing]:
    return [landing.shape() for landing in core.landings.all.values()]


@router.get("/landings/{id}")
async def get_landing(core: TheCore, id: str) -> shapes.WholeLanding:
    return core.landings.with_output(core.landings.get(id))


@router.delete("/landings/{id}")
async def cancel_landing(core: TheCore, id: str) -> shapes.Landing:
    await core.landings.cancel(landing := core.landings.get(id))
    return landing.shape()


@router.post("/sessions/{id}/review", status_code=202)
async def start_review(
    core: TheCore, session: TheSession, body: schemas.NewReview | None = None
) -> shapes.Review:
    return await core.reviews.start(session, send_back=bool(body and body.send_back))


@router.post("/sessions/{id}/review/send")
async def send_findings(core: TheCore, session: TheSession) -> Told:
    message_id = core.reviews.send_findings(session)
    await core.db.committed()
    return {"ok": True, "messageId": message_id}
