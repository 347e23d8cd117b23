"""Collects a pull request's failed checks, comments and conflicts into a message for the agent."""

from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain import untrusted
from shepherd.domain.errors import ToolFailed
from shepherd.domain.forges import Check, Comment, Pull
from shepherd.domain.pulls import Conflict, PullRecord
from shepherd.domain.session import SessionRecord
from shepherd.forges.push import base_on, place_of
from shepherd.forges.registry import Forges
from shepherd.git import merging
from shepherd.sessions.work.snapshots import repo_of

_MAX_ITEMS = 40  # The rest wait for the next message.
_ITEM_CHARS = 8_000
_LOG_CHARS = 6_000

Item = Check | Comment | Conflict


class PullStatus(NamedTuple):
    pull: Pull
    checks: list[Check]
    comments: list[Comment]


@dataclass(eq=False)
class Feedback:
    _forges: Forges

    def __post_init__(self) -> None:
        # By session: the pushed commit and the base that were last merged, and the result.
        self._with_base: dict[str, tuple[tuple[str, str], Conflict | None]] = {}

    async def new(
        self, session: SessionRecord, record: PullRecord, status: PullStatus, *, from_anyone: bool
    ) -> dict[str, Item]:
        """Return the items not yet sent to the agent, keyed as in `record.sent`."""
        comments = [
            comment
            for comment in status.comments
            if comment.text.strip() and comment.verdict != "approved"
            if comment.key not in record.sent
        ]
        if not from_anyone:
            repo, authors = repo_of(session), {c.author for c in comments}
            trusted = await self._forges.trusted(repo, place_of(record), authors, writers_too=True)
            comments = [comment for comment in comments if comment.author in trusted]
        conflict = record.conflict or await self._conflict_with_base(session, record, status.pull)
        items: dict[str, Item] = {conflict.key: conflict} if conflict else {}
        failed = [check for check in status.checks if check.state == "failed"]
        if not from_anyone:  # A cancelled check is seldom something that the agent can fix.
            failed = [check for check in failed if not check.cancelled]
        items |= {f"check {status.pull.head} {check.name}": check for check in failed}
        items |= {comment.key: comment for comment in comments}
        return dict([item for item in items.items() if item[0] not in record.sent][:_MAX_ITEMS])

    async def message(self, record: PullRecord, items: list[Item]) -> str:
        parts = [
            "Your pull request needs more work. Deal with what follows, then "
            "finish. Do not push: Shepherd does that when you are done.",
            untrusted.WARNING,
        ]
        for item in items:
            if isinstance(item, Conflict):
                lead = (
                    f"Commit your work, run `git merge {item.commit}` to take in what others have "
                    "pushed, resolve the conflicts and commit. They are in these files:"
                )
                text = "\n".join(item.files)
            elif isinstance(item, Check):
                lead, text = "A check failed:", await self._failure(record, item)
            else:
                lead = "Changes were asked for:" if item.verdict == "changes" else "A comment:"
                text = f"From {item.author}\n{item.text_with_location}"
            parts.append(f"{lead}\n{self._forges.for_agent(text, _ITEM_CHARS)}")
        return "\n\n".join(parts)

    async def _failure(self, record: PullRecord, check: Check) -> str:
        try:
            log = (await self._forges.at(place_of(record)).log(check))[-_LOG_CHARS:]
        except ToolFailed:
            log = "Its log could not be fetched."
        words = check.words[: _ITEM_CHARS - len(log) - 500]
        return "\n".join(filter(None, (check.name, check.url, words, log)))

    async def _conflict_with_base(
        self, session: SessionRecord, record: PullRecord, pull: Pull
    ) -> Conflict | None:
        """Find conflicts with git: Gitea also reports drafts as unmergeable, and names no files."""
        if pull.mergeable is not False or not record.pushes:
            self._with_base.pop(session.id, None)
            return None
        pushed, repo = record.pushes[-1].commit, repo_of(session)
        inputs, conflict = self._with_base.get(session.id, (None, None))
        if inputs != (pushed, pull.base):
            async with self._forges.remote(repo, place_of(record)) as remote:
                base = await remote.fetch(base_on(session, remote.name))
            [merged] = await merging.try_all(repo, [(pushed, base)])
            conflict = None if merged.clean else Conflict(base, merged.conflicts[:100])
            self._with_base[session.id] = (pushed, pull.base), conflict
        return conflict
