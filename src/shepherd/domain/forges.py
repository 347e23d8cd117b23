"""Pull requests, checks and issues, in a form that is the same for every forge."""

from typing import Literal, NamedTuple

from msgspec import Struct

from shepherd.domain import shipping_responses
from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import one_line

CheckState = Literal["pending", "passed", "failed"]
Verdict = Literal["approved", "changes", "commented"]

_SHOWN_CHARS = 1_000


class ForgeUnavailable(ToolFailed):
    """The forge is down, rate-limits us or rejects the token. The same call may work later."""


class ForgeRefused(ToolFailed):
    """The forge understood the request and rejected it."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class ForgeRepo(Struct, frozen=True):
    """The repo on a forge that a local repo's work is pushed to."""

    kind: shipping_responses.ForgeKind
    slug: str  # `owner/name`
    remote: str


class Pull(NamedTuple):
    number: int
    url: str
    title: str
    state: Literal["open", "merged", "closed"]
    head: str
    base: str  # A commit id, like `head`.
    mergeable: bool | None
    merge_state: str | None = None  # GitHub's `mergeable_state`, such as `clean` or `blocked`.
    branch: str | None = None  # None unless its branch is known to be in the repo itself.
    base_branch: str = ""


class Check(NamedTuple):
    name: str
    state: CheckState
    url: str | None = None
    words: str = ""
    job: int | None = None  # The id of the CI job, if its log can be fetched.
    cancelled: bool = False

    def response(self) -> shipping_responses.Check:
        return {"name": one_line(self.name), "state": self.state, "url": self.url}


class Comment(NamedTuple):
    """A review, a line comment or a general comment."""

    key: str
    author: str
    text: str
    written_at: str
    verdict: Verdict = "commented"
    path: str | None = None
    line: int | None = None

    @property
    def text_with_location(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.text}" if place else self.text

    def response(self) -> shipping_responses.ForgeReview:
        text = self.text_with_location
        text = text if len(text) <= _SHOWN_CHARS else text[: _SHOWN_CHARS - 1] + "…"
        return {"author": self.author, "state": self.verdict, "text": text}


class Issue(NamedTuple):
    id: int  # Unlike `number`, this is unique across the forge and survives a rename of the repo.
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
    # Its task was cancelled because the issue was withdrawn. That happens only once.
    withdrawn: bool = False
