"""The client for GitHub and GitHub Enterprise."""

import re
from urllib.parse import urlsplit

from shepherd.domain.forges import Check, Comment, Pull
from shepherd.domain.shipping_responses import LandMethod
from shepherd.domain.text import plain_output
from shepherd.forges.clients import github_checks, github_threads, tokens, wire
from shepherd.forges.clients.forge import Forge
from shepherd.forges.clients.http import Api, Dialect

_DIALECT = Dialect(
    "GitHub",
    {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
    page_size=("per_page", 100),
    between_writes_s=1,
    token_remedy="Run `gh auth login`, or renew the token that you set and restart the server.",
)
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-[\d-]+T[\d:.]+Z ", re.MULTILINE)


def connect(url: str, token: str | None, token_retry_s: float) -> Api:
    hosted = tokens.is_hosted_by_github(url)
    api_url = f"https://api.{urlsplit(url).netloc}" if hosted else f"{url}/api/v3"
    return Api(api_url, _DIALECT, lambda: tokens.for_github(url, token), token_retry_s)


class _LineComment(wire.CommentJson):
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None  # The thread's first comment.

    def plain(self) -> Comment:
        line = self.line or self.original_line
        return super().plain()._replace(key=f"line {self.id}", path=self.path, line=line)


class GitHub(Forge):
    async def open(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        payload = {"head": branch, "base": base, "title": title, "body": body, "draft": draft}
        return (await self._api.create(f"{self._repo}/pulls", payload, wire.PullJson)).plain()

    async def pulls_from(self, branch: str) -> list[Pull]:
        # Look the owner up, because the repo may have been transferred.
        owner = (await self._api.get(self._repo, wire.RepoJson)).owner.login
        query = {"state": "all", "head": f"{owner}:{branch}"}
        listed = await self._api.pages(f"{self._repo}/pulls", wire.PullJson, query)
        return [pull.plain() for pull in listed if pull.head.label == query["head"]]

    async def reviews(self, number: int) -> list[Comment]:
        path = f"{self._repo}/pulls/{number}"
        reviews = await self._api.pages(f"{path}/reviews", wire.ReviewJson)
        on_lines = await self._api.pages(f"{path}/comments", _LineComment)
        drafts = {review.id for review in reviews if not review.is_submitted}
        found = [comment for review in reviews for comment in review.plain()]
        if on_lines := [c for c in on_lines if c.pull_request_review_id not in drafts]:
            resolved = await github_threads.resolved_comments(self._api, self._slug, number)
            on_lines = [c for c in on_lines if not resolved & {str(c.id), str(c.in_reply_to_id)}]
        return found + [comment.plain() for comment in on_lines]

    async def merge(self, number: int, head: str, method: LandMethod) -> None:
        payload = {"sha": head, "merge_method": method}
        await self._api.send("PUT", f"{self._repo}/pulls/{number}/merge", payload)

    async def checks(self, pull: Pull) -> list[Check]:
        return await github_checks.read(self._api, self._repo, pull)

    async def log(self, check: Check) -> str:
        if check.job is None:
            return ""
        log = await self._api.text(f"{self._repo}/actions/jobs/{check.job}/logs")
        # The lines after the last error come from cleanup steps.
        before, error, after = log.rpartition("##[error]")
        log = before + error + after.partition("\n")[0] if error else log
        return plain_output(_TIMESTAMP.sub("", log[-100_000:]).encode())
