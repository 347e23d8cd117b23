"""Turns a request's `withChanges`, `fromBranch`, `fromPr` and `conversationId` into commits.

This reads the user's checkout and transcripts, and never changes them.
"""

from dataclasses import dataclass
from pathlib import Path

from shepherd.domain import existing_work as rules
from shepherd.domain import responses
from shepherd.domain.errors import BadInput
from shepherd.domain.existing_work import ExistingWork, SourceConversation
from shepherd.domain.text import one_line
from shepherd.existing_work import conversations, uncommitted
from shepherd.existing_work.sources import Source, Sources
from shepherd.git import git
from shepherd.home import Home
from shepherd.hosts.environments import Environments
from shepherd.providers.hook_parts import Summary
from shepherd.sessions.schemas import NewSession
from shepherd.workspaces.repos import Repos


@dataclass(eq=False)
class Capture:
    _home: Home
    _repos: Repos
    _sources: Sources
    _environments: Environments

    async def conversations(
        self, repo_path: str, shell: dict[str, str] | None
    ) -> list[responses.EarlierConversation]:
        checkouts = await self._checkouts(repo_path)
        config = conversations.config_dir(self._environments.of_shell(shell))
        return [summary.response() for summary in await conversations.listed(config, checkouts)]

    async def capture(self, new: NewSession) -> ExistingWork | None:
        """Return the work that a request asks for, and set the request's folder and base to fit."""
        if not new.has_existing_work or new.repo_path is None:
            return None
        if new.from_branch and new.from_pr:
            raise BadInput("Work starts from either a branch or a pull request. Choose one.")
        with self._environments.for_git(self._environments.save(new.env)):
            return await self._capture(new, new.repo_path)

    async def _capture(self, new: NewSession, repo_path: str) -> ExistingWork:
        earlier = conversation = None
        if new.conversation_id:
            earlier, conversation = await self._conversation(new, repo_path, new.conversation_id)
            new.repo_path = repo_path = earlier.folder
        source = await self._source(new, repo_path)
        new.base_branch, notes = source.base, list(source.notes)
        checkout = await self._repos.checkout(repo_path)
        wanted = bool(earlier) if new.with_changes is None else new.with_changes
        changes, remarks = await uncommitted.capture(
            checkout, source, wanted=wanted, required=bool(new.with_changes)
        )
        notes += remarks
        if earlier and earlier.branch not in (None, source.branch or source.base):
            notes.append(
                f"The conversation was on the branch {earlier.branch}, but this starts from "
                f"{source.label}."
            )
        if source.distrust and (note := rules.trust_note(source.distrust, new.sandbox_profile)):
            notes.append(note)
        name = f"pr-{source.pull.number}" if source.pull else source.branch
        return ExistingWork(
            commit=source.commit,
            forked_at=source.forked_at,
            name=(earlier.title if earlier else name) or "",
            branch=source.branch,
            pull=source.pull,
            changes=changes,
            conversation=conversation,
            min_profile=source.distrust.profile if source.distrust else None,
            notes=tuple(one_line(note, 1_000) for note in notes),
        )

    async def _source(self, new: NewSession, repo_path: str) -> Source:
        if new.from_pr:
            return await self._sources.pull(repo_path, new.from_pr, new.base_branch)
        if new.from_branch:
            return await self._sources.branch(repo_path, new.from_branch, new.base_branch)
        base = await self._repos.base(repo_path, new.base_branch)
        return Source(base.commit, base.branch, base.commit)

    async def _conversation(
        self, new: NewSession, repo_path: str, wanted: str
    ) -> tuple[Summary, SourceConversation]:
        checkouts = await self._checkouts(repo_path)
        shell = self._environments.of_shell(new.env)
        found = await conversations.find(conversations.config_dir(shell), checkouts, wanted)
        return found, SourceConversation(
            id=found.id,
            path=str(found.path),
            size=found.size,
            updated_at=found.updated_at,
            checkouts=conversations.spellings(checkouts, shell),
        )

    async def _checkouts(self, repo_path: str) -> list[Path]:
        """List the user's own checkouts of a repo, which leaves out the sessions' worktrees."""
        repo = await self._repos.root(repo_path)
        listed = git.split_paths(await git.git(repo, "worktree", "list", "--porcelain", "-z"))
        paths = (Path(x.removeprefix("worktree ")) for x in listed if x.startswith("worktree "))
        return [
            path
            for path in dict.fromkeys([repo, *paths])
            if not git.is_gone(path) and not self._is_shepherds(path)
        ]

    def _is_shepherds(self, path: Path) -> bool:
        return any(path.is_relative_to(work.workspaces) for work in self._home.work_folders)
