"""The client for one repo on a forge. Each kind of forge implements the abstract methods."""

import re
from abc import ABC, abstractmethod
from urllib.parse import quote

from shepherd.domain.forges import Check, Comment, ForgeRefused, Issue, Pull
from shepherd.domain.shipping_responses import LandMethod
from shepherd.forges.clients import wire
from shepherd.forges.clients.http import Api


class Forge(ABC):
    def __init__(self, api: Api, slug: str) -> None:
        self._api, self._slug, self._repo = api, slug, f"/repos/{quote(slug)}"

    @abstractmethod
    async def open(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        """The forge refuses if the branch has an open pull request already."""

    @abstractmethod
    async def pulls_from(self, branch: str) -> list[Pull]:
        """List a branch's pull requests, in any state."""

    @abstractmethod
    async def reviews(self, number: int) -> list[Comment]:
        """List the reviews, and their comments on lines unless those are resolved."""

    @abstractmethod
    async def merge(self, number: int, head: str, method: LandMethod) -> None:
        """The forge refuses unless the branch is still at ``head``."""

    async def pull(self, number: int) -> Pull:
        return (await self._api.get(f"{self._repo}/pulls/{number}", wire.PullJson)).plain()

    async def open_pulls(self, at_most: int) -> list[Pull]:
        """List the open pull requests, the newest first."""
        path, query = f"{self._repo}/pulls", {"state": "open"}
        listed = await self._api.pages(path, wire.PullJson, query, enough=at_most)
        return [pull.plain() for pull in listed[:at_most]]

    async def reword(self, number: int, words: dict[str, str]) -> None:
        await self._api.send("PATCH", f"{self._repo}/pulls/{number}", words)

    async def checks(self, pull: Pull) -> list[Check]:
        """List the checks that count for the pull request's head."""
        path = f"{self._repo}/commits/{pull.head}/status"
        statuses = await self._api.pages(path, wire.StatusJson, under="statuses")
        return [status.plain() for status in statuses]

    async def log(self, check: Check) -> str:
        """Return a failed check's log, or "" if the forge does not provide one."""
        return ""

    async def comments(self, number: int) -> list[Comment]:
        """List the comments under an issue or a pull request."""
        listed = await self._api.pages(f"{self._repo}/issues/{number}/comments", wire.CommentJson)
        return [comment.plain() for comment in listed]

    async def issues(self, label: str) -> list[Issue]:
        """List the open issues with a label, oldest first."""
        query = {"state": "open", "labels": label}
        listed = await self._api.pages(f"{self._repo}/issues", wire.IssueJson, query)
        # Both forges list pull requests as issues. Gitea lists all issues if the label is unknown.
        issues = {i.number: i.plain() for i in listed if i.pull_request is None}
        return [issues[number] for number in sorted(issues) if issues[number].is_offered(label)]

    async def issue(self, number: int) -> Issue:
        return (await self._api.get(f"{self._repo}/issues/{number}", wire.IssueJson)).plain()

    async def default_branch(self) -> str:
        return (await self._api.get(self._repo, wire.RepoJson)).default_branch

    async def may_write(self, user: str) -> bool:
        """Return whether the user has write access. Return False if the forge refuses to say."""
        if not re.fullmatch(r"\w[\w.\[\]-]*", user):
            return False
        path = f"{self._repo}/collaborators/{quote(user)}/permission"
        try:
            found = await self._api.get(path, wire.Permission)
        except ForgeRefused:
            return False
        return found.permission in ("write", "admin", "owner")
