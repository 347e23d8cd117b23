"""The client for GitHub and GitHub Enterprise."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from shepherd.domain.forges import Check, CheckState, Comment, ForgeRefused, Pull
from shepherd.domain.shipping_responses import LandMethod
from shepherd.domain.text import plain_output
from shepherd.forges.clients import tokens, wire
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


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _App(Struct):
    slug: str = ""


class _CheckRun(Struct):
    id: int
    name: str
    conclusion: str | None = None
    html_url: str | None = None
    output: _Output | None = None
    app: _App | None = None

    def plain(self) -> Check:
        passed = self.conclusion in ("success", "neutral", "skipped")
        state: CheckState = "passed" if passed else "failed" if self.conclusion else "pending"
        said = self.output or _Output()
        words = "\n".join(filter(None, (said.title, said.summary, said.text)))
        job = self.id if self.app and self.app.slug == "github-actions" else None
        return Check(self.name, state, wire.web_link(self.html_url), words, job)


class _LineComment(wire.CommentJson):
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None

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
        return found + [c.plain() for c in on_lines if c.pull_request_review_id not in drafts]

    async def merge(self, number: int, head: str, method: LandMethod) -> None:
        payload = {"sha": head, "merge_method": method}
        await self._api.send("PUT", f"{self._repo}/pulls/{number}/merge", payload)

    async def checks(self, commit: str) -> list[Check]:
        path, statuses = f"{self._repo}/commits/{commit}/check-runs", await super().checks(commit)
        try:
            runs = await self._api.pages(path, _CheckRun, under="check_runs")
        except ForgeRefused as refusal:
            if refusal.code != 403:
                raise
            return [Check("Check runs, which this token may not read", "pending"), *statuses]
        return [*(run.plain() for run in runs), *statuses]

    async def log(self, check: Check) -> str:
        if check.job is None:
            return ""
        log = await self._api.text(f"{self._repo}/actions/jobs/{check.job}/logs")
        # The lines after the last error come from cleanup steps.
        before, error, after = log.rpartition("##[error]")
        log = before + error + after.partition("\n")[0] if error else log
        return plain_output(_TIMESTAMP.sub("", log[-100_000:]).encode())
