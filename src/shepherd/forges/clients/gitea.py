"""The client for Gitea."""

import asyncio

from shepherd.domain.forges import Comment, ForgeRefused, Pull
from shepherd.domain.shipping_responses import LandMethod
from shepherd.forges.clients import tokens, wire
from shepherd.forges.clients.forge import Forge
from shepherd.forges.clients.http import Api, Dialect

_DIALECT = Dialect(
    "Gitea",
    {"Accept": "application/json"},
    page_size=("limit", 50),
    between_writes_s=0,
    token_remedy="Renew SHEPHERD_GITEA_TOKEN and restart the server.",
)
_LATEST_PULLS = 200  # Gitea cannot filter by branch, so this many are searched.
_MERGE_TRIES = 10


def connect(url: str, token: str | None, token_retry_s: float) -> Api:
    return Api(f"{url}/api/v1", _DIALECT, lambda: tokens.for_gitea(url, token), token_retry_s)


class _LineComment(wire.CommentJson):
    path: str | None = None
    position: int = 0
    original_position: int = 0
    resolver: wire.User | None = None

    def plain(self) -> Comment:
        line = self.position or self.original_position
        return super().plain()._replace(path=self.path, line=line)


class Gitea(Forge):
    async def open(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        payload = {"head": branch, "base": base, "title": "WIP: " * draft + title, "body": body}
        return (await self._api.create(f"{self._repo}/pulls", payload, wire.PullJson)).plain()

    async def pulls_from(self, branch: str) -> list[Pull]:
        path, query = f"{self._repo}/pulls", {"state": "all"}
        listed = await self._api.pages(path, wire.PullJson, query, enough=_LATEST_PULLS)
        own = (pull for pull in listed if pull.head.repo_id == pull.base.repo_id)
        return [pull.plain() for pull in own if pull.head.label == branch]

    async def reviews(self, number: int) -> list[Comment]:
        path, found = f"{self._repo}/pulls/{number}/reviews", list[Comment]()
        for review in await self._api.pages(path, wire.ReviewJson):
            found += review.plain()
            if review.comments_count and review.is_submitted:
                on_lines = await self._api.pages(f"{path}/{review.id}/comments", _LineComment)
                found += [comment.plain() for comment in on_lines if comment.resolver is None]
        return found

    async def merge(self, number: int, head: str, method: LandMethod) -> None:
        payload = {"Do": method, "head_commit_id": head}
        for _ in range(_MERGE_TRIES):
            try:
                return await self._api.send("POST", f"{self._repo}/pulls/{number}/merge", payload)
            except ForgeRefused as refusal:
                # Gitea says this both while it checks for conflicts after a push and if it finds
                # one.
                if "try again later" not in refusal.message:
                    raise
            await asyncio.sleep(1)
        raise ForgeRefused(
            f"Gitea cannot merge #{number}: it conflicts with its base, or is still being checked. "
            "`shepherd pr send` tells the agent of a conflict.",
            405,
        )
