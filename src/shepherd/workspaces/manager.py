"""A session's workspace: a linked worktree if it is trusted and here, and else a clone."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.cluster import node_workspaces
from shepherd.cluster.nomad_host import NomadHost
from shepherd.domain.errors import ToolFailed
from shepherd.domain.names import slug
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.git import checkouts, git, partial_clones, snapshots
from shepherd.home import Home
from shepherd.sandbox.profiles import Sandboxes
from shepherd.workspaces import clones
from shepherd.workspaces.clone_import import CloneImport
from shepherd.workspaces.clones import Clones
from shepherd.workspaces.worktrees import Worktrees


class Workspaces:
    def __init__(self, home: Home, sandboxes: Sandboxes, nomad: NomadHost) -> None:
        self._home, self._nomad = home, nomad
        self._worktrees, self._clones = Worktrees(home), Clones(home, sandboxes)
        self.in_use: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # By a snapshot.
        self._imports: dict[str, CloneImport] = {}

    def path_for(self, session: SessionRecord) -> str:
        """A session on a node has nothing there, but for copies of its transcripts nearby."""
        if session.has_clone:
            return str(self._home.sandboxes / session.id / "work" / slug(session.name))
        return str(self._home.workspaces / f"{slug(session.name)}-{session.id[:8]}")

    async def create(self, session: SessionRecord) -> None:
        workspace = _of(session)
        if session.host == "local":
            await self._kind(session).create(workspace, session.id)
        else:  # Its node makes the clone.
            await clones.make_branch(workspace)
            await clones.pin(Path(workspace.repo_path), session.id, workspace.base_commit)

    async def discard(self, session: SessionRecord) -> None:
        """Undo `create`, wherever it stopped. Only for a workspace that no agent has been in."""
        await self._kind(session).discard(_of(session), session.id)

    async def rename_branch(self, session: SessionRecord, name: str) -> None:
        if not session.has_clone:  # A clone's branch is out of the host's reach.
            async with self.in_use[session.id]:
                old = _of(session).branch
                await self._worktrees.rename_branch(_of(session), name)
                _note_new_branch(session, old)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        """Store the workspace as it stands under `refs/shepherd/`. Raises ToolFailed."""
        workspace, ref = _of(session), _snapshot_ref(session)
        repo = Path(workspace.repo_path)
        git.require_repo(repo)
        if session.host != "local":
            placement, linked = session.placement, (session.id, session.run) in self._nomad.links
            # While its node holds nothing or has been given up, the last snapshot is the work.
            if not (
                placement
                and placement.path
                and not placement.handed_back
                and (linked or not placement.ended)
            ):
                return await node_workspaces.starting_point(session, workspace)
            have = clones.known_commits(session)
            link = self._nomad.link_of(session)
            report = await node_workspaces.fetch_snapshot(link, repo, have, purpose)
        elif not Path(workspace.path).is_dir():
            raise ToolFailed(f"The workspace {workspace.path} is gone. Archive the session.")
        elif session.sandboxed:
            report = await self._clones.snapshot(session, purpose)
        else:
            report = await self._worktrees.snapshot(workspace, purpose)
            return await snapshots.keep(repo, report, ref, session.snapshot, purpose)
        importing = self._imports.setdefault(session.id, CloneImport(workspace, ref))
        importing.workspace = workspace  # A rollback replaces the record's.
        return await importing.keep(report, session.snapshot, purpose)

    async def last_good_snapshot(self, session: SessionRecord) -> Snapshot | None:
        """Return what is known of a workspace of which no new snapshot can be taken."""
        if (last := session.snapshot) and not session.has_clone:
            with suppress(ToolFailed):
                repo = Path(_of(session).repo_path)
                last = await snapshots.with_later_commits(repo, last, _snapshot_ref(session))
        return last and msgspec.structs.replace(last, stale=True)

    async def offer(self, session: SessionRecord, commit: str) -> None:
        """See to it that the agent's git has a commit of the main repo."""
        repo = Path(_of(session).repo_path)
        if session.has_clone:
            await clones.pin(repo, session.id, commit)
            await partial_clones.fetch_changes(repo, _of(session).base_commit, commit)
        if session.host != "local":
            link = self._nomad.link_of(session)
            link.cached = link.cached or [_of(session).base_commit]
            await node_workspaces.send_history(link, repo, [commit])

    async def put_away(self, session: SessionRecord) -> None:
        """Move the whole folder to the trash. The branch stays."""
        async with self.in_use[session.id]:
            self._imports.pop(session.id, None)
            await self._kind(session).put_away(_of(session), session.id)

    def is_left_out(self, session: SessionRecord) -> bool:
        """Say whether `put_away` has yet to end."""
        link = self._home.trash / session.id / "files" / ".git"
        is_registered = not session.sandboxed and link.is_file()
        return session.workspace is not None and (is_registered or Path(_of(session).path).exists())

    async def bring_back(self, session: SessionRecord) -> bool:
        """Return whether the ignored files came back too, which they do while in the trash."""
        workspace, old = _of(session), _of(session).branch
        git.require_repo(Path(workspace.repo_path))
        if session.host != "local":  # Each run starts from the snapshot.
            return False
        try:
            return await self._kind(session).bring_back(workspace, session.id, session.snapshot)
        finally:
            _note_new_branch(session, old)

    async def create_scratch(self, place: SessionRecord, like: SessionRecord) -> None:
        """Check out a stand-in's base commit, on no branch, with all that the session has."""
        repo = Path(_of(like).repo_path)
        patterns = checkouts.widened(
            await checkouts.sparse_patterns_of(repo),
            await checkouts.sparse_patterns_in(repo, like.snapshot),
        )
        await self._kind(place).create_scratch(_of(place), place.id, patterns)

    async def forget_scratch(self, repo: Path, worktree: Path, place_id: str) -> None:
        await self._worktrees.forget_scratch(repo, worktree)
        await clones.unpin(repo, place_id)

    def _kind(self, session: SessionRecord) -> Worktrees | Clones:
        return self._clones if session.has_clone else self._worktrees


def _of(session: SessionRecord) -> Workspace:
    assert session.workspace is not None
    return session.workspace


def _snapshot_ref(session: SessionRecord) -> str:
    return f"refs/shepherd/snapshots/{session.id}"


def _note_new_branch(session: SessionRecord, old: str) -> None:
    if session.snapshot and session.snapshot.head_branch == old:
        session.snapshot = msgspec.structs.replace(
            session.snapshot, head_branch=_of(session).branch
        )
