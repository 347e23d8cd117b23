"""Diffs, collisions, reviews and landings."""

from typing import Annotated, Literal

from fastapi import Query
from typing_extensions import TypedDict

from shepherd.domain import shipping_responses as shapes
from shepherd.merge_queue.schemas import NewLanding
from shepherd.review.schemas import NewComments, NewReview, Seen
from shepherd.schemas import Commit, Line
from shepherd.server.context import OK, Ok, TheServices, TheSession, new_router

router = new_router("/api")


class Told(TypedDict):
    ok: Literal[True]
    messageId: str


@router.get("/sessions/{id}/diff")
async def get_diff(
    services: TheServices,
    session: TheSession,
    since: Annotated[Commit | None, Query()] = None,
    head: Annotated[Commit | None, Query()] = None,
    file: Annotated[Line | None, Query()] = None,
) -> shapes.Diff:
    return await services.diffs.of(session, head=head, since=since, path=file)


@router.post("/sessions/{id}/seen")
async def mark_seen(services: TheServices, session: TheSession, body: Seen) -> Ok:
    await services.diffs.mark_seen(session, body.head)
    return OK


@router.post("/sessions/{id}/comments")
async def send_comments(services: TheServices, session: TheSession, body: NewComments) -> Told:
    return {"ok": True, "messageId": await services.diffs.comment(session, body)}


@router.get("/collisions")
async def list_collisions(services: TheServices) -> list[shapes.Collision]:
    return services.collisions.found


@router.post("/sessions/{id}/collisions/tell")
async def tell_of_collisions(services: TheServices, session: TheSession) -> Told:
    return {"ok": True, "messageId": await services.collisions.tell(session)}


@router.post("/sessions/{id}/land", status_code=202)
async def land(
    services: TheServices, session: TheSession, body: NewLanding | None = None
) -> shapes.Landing:
    return (await services.landings.request(session, body or NewLanding())).response()


@router.get("/landings")
async def list_landings(services: TheServices) -> list[shapes.Landing]:
    return [landing.response() for landing in services.landings.all.values()]


@router.get("/landings/{id}")
async def get_landing(services: TheServices, id: str) -> shapes.WholeLanding:
    return services.landings.with_output(services.landings.get(id))


@router.delete("/landings/{id}")
async def cancel_landing(services: TheServices, id: str) -> shapes.Landing:
    await services.landings.cancel(landing := services.landings.get(id))
    return landing.response()


@router.post("/sessions/{id}/review", status_code=202)
async def start_review(
    services: TheServices, session: TheSession, body: NewReview | None = None
) -> shapes.Review:
    return await services.reviews.start(session, send_back=bool(body and body.send_back))


@router.post("/sessions/{id}/review/send")
async def send_findings(services: TheServices, session: TheSession) -> Told:
    message_id = services.reviews.send_findings(session)
    await services.db.committed()
    return {"ok": True, "messageId": message_id}
