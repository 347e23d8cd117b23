"""Imports a clone's snapshot into the main repo, applying the main repo's clean filters."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import Snapshot, Workspace
from shepherd.git import filtered_files, git, lfs, snapshots
from shepherd.git.clean_filters import CleanFilters, FilterFailed
from shepherd.git.filtered_files import NewHistory
from shepherd.system.folders import Folder


class CloneImport:
    """Also keeps the clone's unfiltered commits, since a restore starts from those."""

    def __init__(self, workspace: Workspace, ref: str) -> None:
        """``ref`` is `refs/shepherd/KIND/SESSION`, with anything after it."""
        self.workspace, self._ref, self._filters = workspace, ref, CleanFilters()
        self._last: tuple[snapshots.Report, Snapshot] | None = None

    async def keep(
        self,
        report: snapshots.Report,
        last: Snapshot | None,
        purpose: snapshots.Purpose,
        *,
        follow_branch: bool = True,
    ) -> Snapshot:
        """The report's objects must be in the main repo already."""
        if last and self._last == (report, last) and purpose != "final" and not last.blocker:
            return last
        repo = Path(self.workspace.repo_path)
        head = await git.git(repo, "rev-parse", f"{report.commit}^1")
        tip = head if report.branch == self.workspace.branch else report.branch_tip
        history = await self._new_history([report.commit, *filter(None, [tip])])
        await self._copy_lfs_content(report)
        try:
            rewritten = await self._filters.rewrite(repo, history)
            blocker = self._filters.blocker(history, report.commit)
        except FilterFailed as error:  # The work is still saved, but is blocked from landing.
            rewritten, blocker, tip = {}, str(error), None
        commit = rewritten.get(report.commit, report.commit)
        if blocker:
            commit = await snapshots.with_blocker(repo, commit, blocker)
        for kind, target in (("originals", report.commit), ("clone-refs", report.refs)):
            if target and target != commit:
                await git.git(repo, "update-ref", "--create-reflog", self._ref_for(kind), target)
        filtered = msgspec.structs.replace(report, commit=commit)
        snapshot = msgspec.structs.replace(
            await snapshots.keep(repo, filtered, self._ref, last, purpose),
            original=report.commit,
            refs=report.refs,
            all_refs=report.all_refs,
        )
        if tip and follow_branch and self.workspace.branch_at:
            await _follow_branch(self.workspace, rewritten.get(tip, tip))
        self._last = report, snapshot
        return snapshot

    def _ref_for(self, kind: str) -> str:
        """git cannot have `KIND/SESSION` and `KIND/SESSION/RUN` at once, so the kinds differ."""
        _, _, own_kind, rest = self._ref.split("/", 3)
        prefix = "" if own_kind == "snapshots" else f"{own_kind}-"
        return f"refs/shepherd/{prefix}{kind}/{rest}"

    async def _new_history(self, tips: list[str]) -> NewHistory:
        """What the user's own branches hold has been through the filters already."""
        repo, base = Path(self.workspace.repo_path), self.workspace.base_commit
        published = (base, "--exclude=shepherd/*", "--branches", "--remotes")
        history = await filtered_files.in_new_history(repo, tips, published)
        if history.files and (changes := self.workspace.changes):  # So have the user's changes.
            copied = await filtered_files.in_new_history(repo, [changes], [base])
            history.replaced.extend(copied.all_files)
        return history

    async def _copy_lfs_content(self, report: snapshots.Report) -> None:
        """Copy the content of the clone's Git LFS pointers from its store into the repo's."""
        repo, clone = Path(self.workspace.repo_path), Folder(Path(self.workspace.path), True)
        if not os.path.lexists(clone.path / ".git/lfs/objects"):
            return
        side_work = [f"{report.refs}^@"] if report.refs else []
        tips = (await git.git(repo, "rev-parse", report.commit, *side_work)).split()
        files = (await self._new_history(tips)).all_files
        pointers = await lfs.pointers_among(repo, files)
        store, bytes_left = await lfs.store_of(repo), snapshots.MAX_PACK_BYTES
        for pointer in pointers.values():
            name = f".git/lfs/{pointer.path}"
            if not (store / pointer.path).is_file() and clone.size(name) == pointer.size:
                if (bytes_left := bytes_left - pointer.size) < 0:
                    raise ToolFailed(
                        f"Could not take a snapshot of {clone.path}: its new Git LFS files hold "
                        f"over {snapshots.MAX_PACK_BYTES // 2**30} GB. Have the agent add fewer."
                    )
                with suppress(OSError), clone.open(name) as content:
                    await lfs.add_to_store(repo, content)


async def _follow_branch(workspace: Workspace, head: str) -> None:
    """Move the main repo's branch to the clone's tip, unless the user moved or checked it out."""
    repo, at = Path(workspace.repo_path), workspace.branch_at
    if head != at and await git.commit_of(repo, f"refs/heads/{workspace.branch}") == at:
        moved = await git.attempt(repo, "branch", "--force", workspace.branch, head)
        workspace.branch_at = head if moved.code == 0 else at
