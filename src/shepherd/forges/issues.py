"""Turns a forge's labelled issues into backlog tasks, once each."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from shepherd.backlog.schemas import NewTask
from shepherd.backlog.tasks import Backlog
from shepherd.domain import shipping_responses, untrusted
from shepherd.domain.errors import ShepherdError
from shepherd.domain.forges import ForgeRefused, ForgeRepo, Issue, TakenIssue
from shepherd.domain.tasks import Task
from shepherd.domain.text import one_line
from shepherd.forges.registry import Forges
from shepherd.store import forges as stored
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

_ISSUE_CHARS = 66_000
_COMMENT_CHARS = 8_000
_MAX_COMMENTS = 20
_MAX_SKIPPED = 100


@dataclass(eq=False)
class IssueIntake:
    _db: Database
    _background: Background
    _forges: Forges
    _backlog: Backlog
    _poll_s: float

    def __post_init__(self) -> None:
        self._background.add_loop(Periodic("issues", self.poll, self._poll_s))
        self._polling = asyncio.Lock()  # Two clones of a repo list the same issues.
        self._last: dict[tuple[str, str], tuple[int, str | None, list[str]]] = {}

    def listed(self) -> list[shipping_responses.Intake]:
        taken = [issue.repo_path for issue in stored.issues(self._db).values()]
        found: list[shipping_responses.Intake] = []
        for path, label in stored.intake_labels(self._db).items():
            checked_at, note, skipped = self._last.get((path, label), (None, None, []))
            found.append({
                "repoPath": path, "label": label, "checkedAt": checked_at, "note": note,
                "taken": taken.count(path), "skipped": skipped,
            })  # fmt: skip
        return found

    async def poll(self) -> None:
        async with self._polling:
            for path, label in stored.intake_labels(self._db).items():
                try:
                    note, skipped = None, await self._poll_repo(Path(path), label)
                except ShepherdError as error:
                    note, skipped = str(error), []
                self._last[path, label] = now_ms(), note, skipped[:_MAX_SKIPPED]

    async def _poll_repo(self, repo: Path, label: str) -> list[str]:
        """Create a task for each new issue, and return the reasons for any that were skipped."""
        place = await self._forges.place(repo)
        forge, host = self._forges.at(place), self._forges.host(place)
        offered = {f"{host} {issue.id}": issue for issue in await forge.issues(label)}
        taken = stored.issues(self._db)
        for key, earlier in taken.items():
            if earlier.repo_path == str(repo) and key not in offered:
                await self._withdraw(place, label, key, earlier)
        new = {key: issue for key, issue in offered.items() if key not in taken}
        authors = {issue.author for issue in new.values()}
        trusted = await self._forges.trusted(repo, place, authors, writers_too=False)
        # A label does not make the text trusted, because its author can edit it at any time.
        if wanted := {key: issue for key, issue in new.items() if issue.author in trusted}:
            branch = await forge.default_branch()
            async with self._forges.remote(repo, place) as remote:
                await remote.fetch(branch)
            for key, issue in wanted.items():
                await self._add_task(repo, place, f"{place.remote}/{branch}", key, issue)
        return [
            f"#{issue.number} is by {issue.author}, who is not trusted. See `intake_authors`."
            for key, issue in new.items()
            if key not in wanted
        ]

    async def _add_task(
        self, repo: Path, place: ForgeRepo, base: str, key: str, issue: Issue
    ) -> None:
        def note_taken(task: Task) -> None:
            title = one_line(issue.title)
            taken = TakenIssue(
                repo_path=str(repo), number=issue.number, title=title, task_id=task.id
            )
            stored.save_issue(self._db, key, taken)
            self._backlog.update(task, title=one_line(f"#{issue.number} {title}", 80))

        new = NewTask(
            repo_path=str(repo),
            base_branch=base,
            prompt=await self._prompt(repo, place, issue),
            name=f"issue-{issue.number}",
            sandbox_profile="autonomous",
            auto_pr=True,
        )
        await self._backlog.add(new, in_same_commit=note_taken)

    async def _prompt(self, repo: Path, place: ForgeRepo, issue: Issue) -> str:
        comments = await self._forges.at(place).comments(issue.number)
        authors = {comment.author for comment in comments}
        trusted = await self._forges.trusted(repo, place, authors, writers_too=True)
        text = f"From {issue.author}\n{issue.title}\n\n{issue.body}"
        parts = [
            f"Resolve issue #{issue.number} of {place.slug}.",
            "Make the change, test it and finish. Do not push: Shepherd opens the pull request.",
            untrusted.WARNING,
            f"The issue:\n{self._forges.for_agent(text, _ISSUE_CHARS)}",
        ]
        for comment in [c for c in comments if c.author in trusted][-_MAX_COMMENTS:]:
            text = f"From {comment.author}\n{comment.text}"
            parts.append(f"A comment on it:\n{self._forges.for_agent(text, _COMMENT_CHARS)}")
        return "\n\n".join(parts)

    async def _withdraw(self, place: ForgeRepo, label: str, key: str, taken: TakenIssue) -> None:
        """Cancel a task that has not started, if its issue was closed or lost the label."""
        task = self._backlog.tasks.get(taken.task_id)
        if taken.withdrawn or task is None or not task.unstarted:
            return
        try:  # Pagination can miss an entry if the list changes, so check the issue itself.
            if (await self._forges.at(place).issue(taken.number)).is_offered(label):
                return
        except ForgeRefused as refusal:
            if refusal.code not in (404, 410):
                raise
        if task.unstarted:
            taken.withdrawn = True
            stored.save_issue(self._db, key, taken)
            note = "Its issue was closed, or lost the label."
            self._backlog.update(task, state="cancelled", note=note)
            await self._db.committed()
