"""What a forge says of pull requests and issues, in the same words for every forge."""

from typing import Literal, NamedTuple

from msgspec import Struct

from shepherd.domain import shipping_responses as shapes
from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import one_line

CheckState = Literal["pending", "passed", "failed"]
Verdict = Literal["approved", "changes", "commented"]

_SHOWN_CHARS = 1_000


class ForgeUnavailable(ToolFailed):
    """It is down, limits our rate or refuses the token. The same call may work later."""


class ForgeRefused(ToolFailed):
    """It understood, and said no."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class ForgeRepo(Struct, frozen=True):
    """Where a repo's work is sent."""

    kind: shapes.ForgeKind
    slug: str  # `owner/name`
    remote: str


class Pull(NamedTuple):
    number: int
    url: str
    title: str
    state: Literal["open", "merged", "closed"]
    head: str
    base: str  # A commit, as `head` is.
    mergeable: bool | None


class Check(NamedTuple):
    name: str
    state: CheckState
    url: str | None = None
    words: str = ""
    job: int | None = None  # It has a log under this number.

    def response(self) -> shapes.Check:
        return {"name": one_line(self.name), "state": self.state, "url": self.url}


class Comment(NamedTuple):
    """A review, or a comment on a line or on the whole."""

    key: str
    author: str
    text: str
    written_at: str
    verdict: Verdict = "commented"
    path: str | None = None
    line: int | None = None

    @property
    def placed_text(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.text}" if place else self.text

    def response(self) -> shapes.ForgeReview:
        text = self.placed_text
        text = text if len(text) <= _SHOWN_CHARS else text[: _SHOWN_CHARS - 1] + "…"
        return {"author": self.author, "state": self.verdict, "text": text}


class Issue(NamedTuple):
    id: int  # Unlike its number, this is unique on the forge, and outlasts a repo's name.
    number: int
    author: str
    title: str
    body: str
    is_open: bool
    labels: list[str]

    def is_offered(self, label: str) -> bool:
        return self.is_open and label.casefold() in map(str.casefold, self.labels)


class TakenIssue(Struct, kw_only=True):
    repo_path: str
    number: int
    title: str
    task_id: str
    withdrawn: bool = False  # Its task was cancelled for it, which happens only once.
