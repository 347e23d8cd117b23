"""The route that follows lines from earlier snapshots to a later one."""

from pydantic import Field
from typing_extensions import TypedDict

from shepherd import schemas
from shepherd.git.line_tracker import Lines
from shepherd.server.context import TheCore, TheSession, new_router

router = new_router("/api")


class EarlierLines(schemas.Body):
    commit: schemas.Commit
    path: schemas.Line
    line: schemas.LineNumber
    end_line: schemas.LineNumber | None = None


class LinesToFollow(schemas.Body):
    to: schemas.Commit
    ranges: list[EarlierLines] = Field(max_length=200)


class LineRange(TypedDict):
    path: str
    line: int
    endLine: int


@router.post("/sessions/{id}/lines")
async def follow_lines(
    core: TheCore, session: TheSession, body: LinesToFollow
) -> list[LineRange | None]:
    tracker, found = await core.diffs.line_tracker(session, body.to), list[LineRange | None]()
    for each in body.ranges:
        first, last = sorted((each.line, each.end_line or each.line))
        now = await tracker.follow(each.commit, Lines(each.path, first, last))
        found.append({"path": now.path, "line": now.first, "endLine": now.last} if now else None)
    return found
