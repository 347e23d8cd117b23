"""The response schemas that GitHub and Gitea have in common."""

from typing import Annotated

from msgspec import Meta, Struct

from shepherd.domain.forges import Check, CheckState, Comment, Issue, Pull

_STATES: dict[str, CheckState] = {
    "success": "passed",
    "warning": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
}


def web_link(url: str | None) -> str | None:
    """Accept only HTTP(S) links. A check's author picks its link, which could be `javascript:`."""
    return url if url and len(url) < 2_000 and url.startswith(("https://", "http://")) else None


class User(Struct):
    login: str


class Authored(Struct, kw_only=True):
    id: int
    user: User | None = None
    body: str | None = None
    # Gitea attributes imported content to the user who imported it.
    original_author: str | None = None

    @property
    def author(self) -> str:
        if self.original_author:
            return f"{self.original_author} (imported)"
        return self.user.login if self.user else "(deleted)"


class CommentJson(Authored):
    created_at: str = ""

    def plain(self) -> Comment:
        return Comment(f"comment {self.id}", self.author, self.body or "", self.created_at)


class ReviewJson(Authored):
    state: str = ""
    submitted_at: str | None = None
    dismissed: bool = False
    comments_count: int = 0

    @property
    def is_submitted(self) -> bool:
        return self.state not in ("PENDING", "REQUEST_REVIEW")

    def plain(self) -> list[Comment]:
        """Return nothing for a review that was dismissed, or that has only line comments."""
        said = Comment(f"review {self.id}", self.author, self.body or "", self.submitted_at or "")
        if self.dismissed or self.state == "DISMISSED" or not self.is_submitted:
            return []
        if self.state == "APPROVED":
            return [said._replace(verdict="approved")]
        if self.state in ("CHANGES_REQUESTED", "REQUEST_CHANGES"):
            return [said._replace(verdict="changes")]
        return [said] if said.text else []


class Label(Struct):
    name: str


class IssueJson(Authored, kw_only=True):
    number: int
    title: str
    state: str
    labels: list[Label] | None = None
    pull_request: dict[str, object] | None = None

    def plain(self) -> Issue:
        labels, is_open = [label.name for label in self.labels or ()], self.state == "open"
        return Issue(
            self.id, self.number, self.author, self.title, self.body or "", is_open, labels
        )


class RepoId(Struct):
    id: int


class BranchRef(Struct):
    sha: Annotated[str, Meta(pattern=r"\A[0-9a-f]*\Z")]
    label: str | None = None
    repo_id: int | None = None
    ref: str = ""
    repo: RepoId | None = None


class PullJson(Struct, kw_only=True):
    number: int
    html_url: str
    title: str
    state: str
    head: BranchRef
    base: BranchRef
    merged_at: str | None = None  # GitHub's lists have no `merged`.
    mergeable: bool | None = None
    mergeable_state: str | None = None

    def plain(self) -> Pull:
        is_open = self.state == "open"
        # On Gitea, a pull request that was pushed to `refs/for/` has no branch.
        is_own = self.head.repo is not None and self.head.repo == self.base.repo
        has_branch = is_own and not self.head.ref.startswith("refs/")
        return Pull(
            self.number,
            web_link(self.html_url) or "",
            self.title,
            "merged" if self.merged_at else "open" if is_open else "closed",
            self.head.sha,
            self.base.sha,
            self.mergeable if is_open else None,
            self.mergeable_state if is_open else None,
            self.head.ref if has_branch else None,
            self.base.ref,
        )


class StatusJson(Struct):
    context: str
    state: str = ""
    status: str = ""  # Gitea's name for `state`.
    description: str | None = None
    target_url: str | None = None

    def plain(self) -> Check:
        state = _STATES.get(self.state or self.status, "pending")
        return Check(self.context, state, web_link(self.target_url), self.description or "")


class Permission(Struct):
    permission: str


class RepoJson(Struct):
    default_branch: str
    owner: User
