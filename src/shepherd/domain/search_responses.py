"""What the search routes answer."""

from typing import Literal

from typing_extensions import TypedDict

HitKind = Literal["prompt", "answer", "command", "file"]


class SearchHit(TypedDict):
    sessionId: str
    sessionName: str
    repoPath: str | None
    archived: bool
    kind: HitKind
    snippet: str
    snippetParts: list[str]  # The snippet in pieces, of which every second one is a match.
    seq: int | None  # The event on the session's timeline, if the text is from one.
    at: int


class SearchStatus(TypedDict):
    complete: bool
    sessionsLeft: int  # How many are not fully indexed yet.
