"""Ends a run on a node, and collects its events, transcripts and work."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from shepherd.cluster import node_transcripts, node_workspaces
from shepherd.cluster import node_wire as wire
from shepherd.cluster.node_link import NodeLink
from shepherd.cluster.nomad_host import NomadHost
from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.errors import OutOfReach, ShepherdError
from shepherd.domain.names import first_free, slug
from shepherd.domain.placements import Placement
from shepherd.domain.session import SessionRecord
from shepherd.git import combining, git
from shepherd.home import Home
from shepherd.providers import registry as providers
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.work.snapshots import Work
from shepherd.sidecar import wire as sidecar
from shepherd.sidecar.run_folder import RunFolder
from shepherd.store.database import Database
from shepherd.system.files import write_private
from shepherd.usage.costs import Usage
from shepherd.workspaces.clone_import import CloneImport

_MAX_SPOOL_BYTES = 4 * 1024**3


@dataclass(eq=False)
class Collector:
    """Callers must hold the session's lifecycle lock. Every step is safe to repeat."""

    _db: Database
    _registry: SessionRegistry
    _ingest: Ingest
    _host: NomadHost
    _work: Work
    _usage: Usage
    _home: Home
    _trash_days: float

    async def take(self, session: SessionRecord, placement: Placement, link: NodeLink) -> None:
        """Stop the agent and collect the run. Raise OutOfReach if the link closes first."""
        stopped, whole = await link.call(wire.Stop(), wire.Stopped), True
        if stopped.has_workspace and placement.path:
            await self._collect_events(session, placement, link, stopped.spool_size)
            try:
                if placement.run == session.run:
                    whole = await self._collect_current(session, link, stopped)
                else:
                    whole = await self._collect_superseded(session, placement, link, stopped)
            except OutOfReach:
                raise
            except ShepherdError as error:  # The run must end even if the agent broke its repo.
                whole, session.note = False, f"{error} Its files stay in that node's trash."
        self._registry.announce(session)
        await self._db.committed()
        await link.execute(wire.Finish(self._trash_days if whole else None))
        placement.handed_back = True
        self._registry.save(session)

    async def _collect_events(
        self, session: SessionRecord, placement: Placement, link: NodeLink, size: int
    ) -> None:
        with tempfile.TemporaryFile() as spool:
            await link.get("spool", "", 0, min(size, _MAX_SPOOL_BYTES), spool)
            spool.seek(0)
            for record in sidecar.read_records(spool, MAX_BODY_BYTES):
                if placement.run == session.run:
                    self._ingest.records(session, [record])
                elif record.seq > placement.spooled:
                    placement.spooled = record.seq
                    self._ingest.record_only(session, record)
                await self._db.committed()

    async def _collect_current(
        self, session: SessionRecord, link: NodeLink, stopped: wire.Stopped
    ) -> bool:
        folder = RunFolder(self._home.runs / session.id)
        folder.path.mkdir(mode=0o700, exist_ok=True)
        write_private(folder.last_screen, stopped.screen.encode())
        await node_transcripts.fetch(
            link, session, stopped.transcripts, self._host.transcripts_dir(session)
        )
        return (await self._work.snapshot(session, "final")).complete

    async def _collect_superseded(
        self, session: SessionRecord, placement: Placement, link: NodeLink, stopped: wire.Stopped
    ) -> bool:
        """Save the work of a superseded run on its own branch, and count the run's usage."""
        workspace, node = session.own_workspace, placement.node
        repo, ref = Path(workspace.repo_path), f"refs/shepherd/left/{session.id}/{placement.run}"
        report = await node_workspaces.fetch_snapshot(link, repo, [workspace.base_commit], "final")
        left = await CloneImport(workspace, ref).keep(report, None, "final", follow_branch=False)
        if left.tree != placement.tree:
            taken = await git.branches(repo)
            branch = first_free(f"{workspace.branch}-on-{slug(str(node))}", taken.__contains__)
            work = await combining.as_commit(repo, left, f"Work left on {node}")
            await git.git(repo, "branch", "--no-track", branch, work)
            placement.tree = left.tree
            session.left_behind = [*session.left_behind, left.commit]
            session.note = f"{node} came back with other work, which is on the branch {branch}."
            self._registry.save(session)
        if (transcripts := providers.of(session).transcripts) is None:
            return left.complete  # Its usage came with its events.
        copies = self._home.runs / session.id / f"left-{placement.run}"
        await node_transcripts.fetch(link, session, stopped.transcripts, copies)
        for copy in copies.rglob("*.jsonl"):  # Usage that is already counted is not added again.
            with copy.open("rb") as file:
                offset = 0
                while (batch := transcripts.read_usage(file, offset)).end != offset:
                    offset = batch.end
                    self._usage.add(session, "", batch.counted)
                    await self._db.committed()
        return left.complete
