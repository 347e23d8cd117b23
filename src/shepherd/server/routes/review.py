"""Routes for diffs, comments, collisions and the automatic reviewer."""

from collections.abc import Iterator
from typing import IO, Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse
from typing_extensions import TypedDict

from shepherd.domain.shipping_responses import Collision, Diff, Review
from shepherd.git.line_tracker import Lines
from shepherd.review.schemas import LinesToFollow, NewComments, NewReview, Seen
from shepherd.schemas import Commit, Line
from shepherd.server.context import OK, Ok, TheServices, TheSession, new_router

router = new_router("/api")


class Told(TypedDict):
    ok: Literal[True]
    messageId: str


class PatchResponse(StreamingResponse):
    media_type = "application/octet-stream"  # A patch holds each file's bytes, in any encoding.


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(2**20):
            yield chunk


@router.get("/sessions/{id}/diff")
async def get_diff(
    services: TheServices,
    session: TheSession,
    since: Commit | None = None,
    head: Commit | None = None,
    file: Line | None = None,
    whole_file: Annotated[bool, Query(alias="wholeFile")] = False,
) -> Diff:
    return await services.diffs.of(session, head=head, since=since, path=file, whole=whole_file)


@router.get("/sessions/{id}/patch", response_class=PatchResponse)
async def get_patch(
    services: TheServices,
    session: TheSession,
    base: Commit | None = None,
    head: Commit | None = None,
    file: Line | None = None,
) -> PatchResponse:
    patch = await services.diffs.patch(session, base=base, head=head, path=file)
    return PatchResponse(_chunks(patch))


@router.get("/landings/{id}/patch", response_class=PatchResponse)
async def get_landed_patch(
    services: TheServices, id: str, file: Line | None = None, numstat: bool = False
) -> PatchResponse:
    patch = await services.diffs.landed_patch(services.landings.get(id), path=file, numstat=numstat)
    return PatchResponse(_chunks(patch))


@router.post("/sessions/{id}/seen")
async def mark_seen(services: TheServices, session: TheSession, body: Seen) -> Ok:
    await services.diffs.mark_seen(session, body.head)
    return OK


@router.post("/sessions/{id}/comments")
async def send_comments(services: TheServices, session: TheSession, body: NewComments) -> Told:
    return {"ok": True, "messageId": await services.diffs.comment(session, body)}


@router.get("/collisions")
async def list_collisions(services: TheServices) -> list[Collision]:
    return services.collisions.found


@router.post("/sessions/{id}/collisions/tell")
async def tell_of_collisions(services: TheServices, session: TheSession) -> Told:
    return {"ok": True, "messageId": await services.collisions.notify_agent(session)}


@router.post("/sessions/{id}/review", status_code=202)
async def start_review(
    services: TheServices, session: TheSession, body: NewReview | None = None
) -> Review:
    return await services.reviews.start(session, send_back=bool(body and body.send_back))


@router.post("/sessions/{id}/review/send")
async def send_findings(services: TheServices, session: TheSession) -> Told:
    message_id = services.reviews.send_findings(session)
    await services.db.committed()
    return {"ok": True, "messageId": message_id}


class LineRange(TypedDict):
    path: str
    line: int
    endLine: int


@router.post("/sessions/{id}/lines")
async def follow_lines(
    services: TheServices, session: TheSession, body: LinesToFollow
) -> list[LineRange | None]:
    tracker, found = await services.diffs.line_tracker(session, body.to), list[LineRange | None]()
    for each in body.ranges:
        first, last = sorted((each.line, each.end_line or each.line))
        now = await tracker.follow(each.commit, Lines(each.path, first, last))
        found.append({"path": now.path, "line": now.first, "endLine": now.last} if now else None)
    return found
