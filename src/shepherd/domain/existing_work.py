"""The existing work that a session or task starts from, and the rules for it."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from shepherd.domain import responses
from shepherd.domain.forges import ForgeRepo


class SourcePull(Struct, frozen=True, kw_only=True):
    place: ForgeRepo
    number: int
    url: str
    title: str
    branch: str | None  # None if its branch is in a fork.


class SourceConversation(Struct, frozen=True, kw_only=True):
    id: str
    path: str
    size: int  # What has been added to the transcript beyond this size is not taken over.
    updated_at: int
    checkouts: tuple[str, ...]  # The paths in it that are rewritten to the workspace.


class ExistingWork(Struct, frozen=True, kw_only=True):
    """It is fixed when the session or task is created, and stored as JSON with that."""

    commit: str
    forked_at: str  # Where `commit` left the base.
    name: str = ""  # A name for a session that has no prompt.
    branch: str | None = None
    pull: SourcePull | None = None
    changes: str | None = None  # A snapshot of the uncommitted changes, on top of `commit`.
    conversation: SourceConversation | None = None
    # The loosest profile that the work runs in, unless the user has chosen one for it.
    min_profile: responses.SandboxProfile | None = None
    notes: tuple[str, ...] = ()

    def response(self) -> responses.StartedFrom:
        pull = self.pull
        return {
            "commit": self.commit,
            "branch": self.branch,
            "pullRequest": None
            if pull is None
            else {"number": pull.number, "url": pull.url, "title": pull.title},
            "changes": self.changes,
            "conversationId": self.conversation.id if self.conversation else None,
            "notes": list(self.notes),
        }


class Distrust(NamedTuple):
    why: str
    profile: responses.SandboxProfile = "standard"


def distrust_of_pull(pull: SourcePull) -> Distrust:
    """Anyone can open a pull request from a fork, so its code gets no open network either."""
    if pull.branch is None:
        return Distrust(f"#{pull.number} comes from a fork", "autonomous")
    return Distrust(f"#{pull.number} may hold other people's code")


def distrust_of_branch(
    name: str, authors: Collection[str], user: str | None, *, is_local: bool
) -> Distrust | None:
    """Judge a branch by the email addresses of the authors and committers of its new commits.

    Anyone can put the user's address on a commit, so that counts only on a local branch.
    """
    if not authors:
        return None
    if not is_local:
        return Distrust(f"{name} has commits that no local branch of yours has")
    if any(author.casefold() != (user or "").casefold() or not author for author in authors):
        return Distrust(f"{name} has commits that are not yours")
    return None


def trust_note(distrust: Distrust, chosen: responses.SandboxProfile | None) -> str | None:
    if chosen is None:
        return f"{distrust.why}, so it runs in a sandbox unless you choose a profile."
    if chosen == "trusted":
        return f"{distrust.why}. Its hooks, MCP servers and install scripts run as you."
    return None
