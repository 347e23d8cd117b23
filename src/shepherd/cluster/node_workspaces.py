"""Workspaces on nodes: sends the main repo's history to a node, and fetches snapshots back."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from shepherd.cluster import node_wire as wire
from shepherd.cluster.node_link import NodeLink
from shepherd.cluster.nomad_host import NomadHost
from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.text import well_formed
from shepherd.domain.tokens import token_hash
from shepherd.git import git, snapshots, worktree_include
from shepherd.git.clone_settings import CloneSettings
from shepherd.home import Home
from shepherd.providers.parts import PortableConfig
from shepherd.sandbox.options import SandboxOptions
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.work.snapshots import repo_of
from shepherd.workspaces import clones

_MAX_COPIED_BYTES = 100 * 2**20
_MAX_COPIED_FILES = 5_000


class NodeWorkspaces(clones.Clones):
    def __init__(self, home: Home, sandboxes: Sandboxes, host: NomadHost) -> None:
        super().__init__(home, sandboxes)
        self._host = host

    async def create(self, workspace: Workspace, session_id: str) -> None:
        """Create only the branch and its pin. The node makes the clone when each run starts."""
        await clones.make_branch(workspace)
        await clones.pin(Path(workspace.repo_path), session_id, workspace.base_commit)

    async def snapshot(self, session: SessionRecord, purpose: snapshots.Purpose) -> Snapshot:
        workspace, placement = session.own_workspace, session.placement
        is_linked = (session.id, session.run) in self._host.links
        has_work = placement and placement.path and not placement.handed_back
        # Use the last snapshot if the node has no work, or if its run ended and it has no link.
        if not (placement and has_work and (is_linked or not placement.ended)):
            return await starting_point(session)
        link, repo = self._host.link_of(session), Path(workspace.repo_path)
        report = await fetch_snapshot(link, repo, clones.known_commits(session), purpose)
        return await self._import(session, report, purpose)

    async def offer(self, session: SessionRecord, commit: str) -> None:
        await super().offer(session, commit)
        link, workspace = self._host.link_of(session), session.own_workspace
        link.cached = link.cached or [workspace.base_commit]
        await send_history(link, Path(workspace.repo_path), [commit])

    async def restore(
        self, workspace: Workspace, session_id: str, snapshot: Snapshot | None
    ) -> bool:
        return False  # Each run starts from the snapshot.


async def starting_point(session: SessionRecord) -> Snapshot:
    if session.snapshot:
        return session.snapshot
    workspace = session.own_workspace
    if workspace.changes:
        return await clones.first_snapshot(workspace)
    base = workspace.base_commit
    tree = await git.tree_of(Path(workspace.repo_path), base) or ""
    return Snapshot(
        commit=base, head=base, head_branch=workspace.branch, index_tree=base, tree=tree
    )


async def send_start(
    link: NodeLink, session: SessionRecord, options: SandboxOptions
) -> wire.MakeWorkspace:
    """Send the history of the last snapshot, and return the order for a clone at that snapshot."""
    workspace, repo = session.own_workspace, repo_of(session)
    at = await clones.as_in_clone(repo, await starting_point(session))
    object_format, settings, tags, name, email, included = await asyncio.gather(
        git.git(repo, "rev-parse", "--show-object-format"),
        CloneSettings.of(repo),
        clones.tags_of(repo, workspace.base_commit),
        git.ask(repo, "config", "user.name"),
        git.ask(repo, "config", "user.email"),
        worktree_include.listed_files(repo),
    )
    tags = {tag: target for tag, target in tags.items() if well_formed(tag) == tag}  # For JSON.
    settings.has_lfs = False  # LFS content stays on the server, which converts new files.
    key = f"{token_hash(repo.as_uri())[:16]}-{object_format}"
    link.cached = await link.call(wire.OpenCache(key, object_format), list[str])
    commits = [workspace.base_commit, *filter(None, (at.commit, at.refs))]
    await send_history(link, repo, commits, tags)
    workspace.included = list(map(worktree_include.path_to_store, included))
    return wire.MakeWorkspace(
        name=repo.name,
        profile=session.sandbox_profile,
        workspace=workspace,
        at=at,
        ignore_rules=settings.ignore_rules,
        settings=settings,
        identity={k: v for k, v in (("name", name), ("email", email)) if v},
        options=options,
        provider=session.agent_provider,
    )


async def make_clone(link: NodeLink, order: wire.MakeWorkspace) -> None:
    await link.execute(order)
    await send_included(link, "work", Path(order.workspace.repo_path), order.workspace.included)


async def send_included(link: NodeLink, area: wire.Area, repo: Path, included: list[str]) -> None:
    paths = map(worktree_include.path_from_stored, included)
    await _copy(link, area, repo, [repo / path for path in paths])


async def send_config(link: NodeLink, config: PortableConfig) -> None:
    for file_name, content in config.files.items():
        await link.put("user", file_name.encode(), BytesIO(content))
    await _copy(link, "user", config.root, list(_files_in(config.shared)))


async def send_history(
    link: NodeLink, repo: Path, commits: list[str], tags: dict[str, str] | None = None
) -> None:
    """Send only the history of these commits: no other branch, and no other session's work."""
    refs = {f"refs/have/{commit}": commit for commit in commits} | (tags or {})
    shallow = repo / await git.git(repo, "rev-parse", "--git-path", "shallow")
    async with link.packing:
        with tempfile.TemporaryFile() as pack:
            await git.pack(repo, list(set(refs.values())), link.cached, pack)
            pack.seek(0)
            await link.put("pack", b"", pack)
        await link.execute(wire.FillCache(refs, shallow.read_bytes() if shallow.is_file() else b""))
    link.cached += commits


async def fetch_snapshot(
    link: NodeLink, repo: Path, have: list[str], purpose: snapshots.Purpose
) -> snapshots.Report:
    async with link.packing:
        packed = await link.call(wire.TakeSnapshot(purpose, have), wire.Packed)
        if packed.size > snapshots.MAX_PACK_BYTES:
            raise ToolFailed("Its changes hold over 2 GB. Have the agent ignore or remove them.")
        if packed.size:
            with tempfile.TemporaryFile(buffering=0) as pack:
                await link.get("pack", "", 0, packed.size, pack)
                pack.seek(0)
                await snapshots.import_pack(repo, pack)
    return packed.report


def _files_in(shared: list[Path]) -> Iterator[Path]:
    for top in shared:
        yield top
        for entry in top.glob("*"):  # Dotfile managers symlink each entry.
            yield entry
            yield from (path for path in entry.rglob("*") if ".git" not in path.parts)


async def _copy(link: NodeLink, area: wire.Area, root: Path, paths: list[Path]) -> None:
    paths = [path for path in paths if path.is_file()]
    if len(paths) > _MAX_COPIED_FILES or sum(p.stat().st_size for p in paths) > _MAX_COPIED_BYTES:
        what = ".worktreeinclude lists" if area != "user" else "Your skills, agents and rules hold"
        raise ToolFailed(
            f"{what} over {_MAX_COPIED_FILES} files or 100 MB in {root}, which is too much to send "
            "to a node. Make that less, or run the session here."
        )
    for path in paths:
        with path.open("rb") as file:
            name = os.fsencode(path.relative_to(root))
            await link.put(area, name, file, executable=os.access(path, os.X_OK))
