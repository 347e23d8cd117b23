"""Request bodies for diffs, comments and reviews."""

from typing import Annotated

from pydantic import AfterValidator, Field

from shepherd.domain.shipping_responses import Side
from shepherd.domain.text import well_formed
from shepherd.schemas import Body, Commit, Line, Text

LineNumber = Annotated[int, Field(ge=1, le=100_000_000)]


class Seen(Body):
    head: Commit


class LineComment(Body):
    path: Line
    line: LineNumber
    end_line: LineNumber | None = None
    side: Side = "new"
    text: Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(well_formed)]


class NewComments(Body):
    """`head` and `base` are those of the diff that the line numbers come from."""

    comments: list[LineComment] = Field([], max_length=200)
    text: Text | None = None
    head: Commit | None = None
    base: Commit | None = None


class NewReview(Body):
    send_back: bool = False


class EarlierLines(Body):
    commit: Commit
    path: Line
    line: LineNumber
    end_line: LineNumber | None = None


class LinesToFollow(Body):
    to: Commit
    ranges: list[EarlierLines] = Field(max_length=200)
