"""The route that follows lines from earlier snapshots to a later one."""

from pydantic import Field
from typing_extensions import TypedDict

from shepherd.git.line_tracker import Lines
from shepherd.review.schemas import LineNumber
from shepherd.schemas import Body, Commit, Line
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api")


class EarlierLines(Body):
    commit: Commit
    path: Line
    line: LineNumber
    end_line: LineNumber | None = None


class LinesToFollow(Body):
    to: Commit
    ranges: list[EarlierLines] = Field(max_length=200)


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
