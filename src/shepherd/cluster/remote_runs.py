"""Manages a session's run on a node: submits the job, starts the agent, and ends the run."""

import asyncio
import hmac
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from shepherd.cluster import node_transcripts, node_workspaces
from shepherd.cluster import node_wire as wire
from shepherd.cluster.collect import Collector
from shepherd.cluster.node_link import NodeLink
from shepherd.cluster.node_spares import NodeSpares
from shepherd.cluster.nomad_client import Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.domain import observations as seen
from shepherd.domain.errors import Forbidden, OutOfReach, ShepherdError, StorageFailed, ToolFailed
from shepherd.domain.placements import Placement
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import new_token, token_hash
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.protocol import LaunchContext
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions import conversation_copies, takeover
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.folders import Folder

log = logging.getLogger(__name__)

_COPY_EVERY_S = 0.25
_RETRY_AFTER_S = 10


@dataclass(eq=False)
class RemoteRuns:
    _db: Database
    _background: Background
    _links: Links
    _registry: SessionRegistry
    _launcher: Launcher
    _host: NomadHost
    _collector: Collector
    _nomad: Nomad
    _jobs: Jobs
    _spares: NodeSpares
    _sandboxes: Sandboxes
    _env: dict[str, str]

    def __post_init__(self) -> None:
        self.submitting: set[str] = set()  # Nomad may not list these jobs yet.
        self.heard_at: dict[str, float] = {}  # When each unlinked job was last heard from.
        self.wake = asyncio.Event()
        self._beginning = self._background.runner("starts on nodes")
        self._ending = self._background.runner("ends on nodes")
        self._launcher.register("nomad", self)
        self._db.after_rollback.append(self._close_links)

    def placement_for(self, session: SessionRecord, key: str) -> Placement | None:
        offered = token_hash(key)
        matching = (p for p in session.placements if hmac.compare_digest(offered, p.key_hash))
        return next(matching, None)

    @asynccontextmanager
    async def linked(
        self, session: SessionRecord, placement: Placement, link: NodeLink
    ) -> AsyncIterator[None]:
        """Register a job's link. Raise Forbidden for a second process, so no prompt runs twice."""
        hello, key = link.hello, (session.id, placement.run)
        instance = token_hash(hello.instance)
        if placement.instance_hash not in (None, instance) or placement.handed_back:
            raise Forbidden("This job has run before.")
        if placement.instance_hash is None:
            placement.instance_hash = instance
            if not placement.fetches:
                placement.node, placement.node_id = hello.node, hello.node_id
                session.node = hello.node if placement.run == session.run else session.node
            self._registry.announce(session)
            await self._db.committed()
        if earlier := self._host.links.get(key):
            earlier.close()
        self._host.links[key] = link
        try:
            yield
        finally:
            link.close()
            if self._host.links.get(key) is link:
                del self._host.links[key]
                self.heard_at[placement.job_id] = link.heard_at
                if placement.run == session.run:  # The sidecar's link ran through this one.
                    self._links.drop(session.id)
                self.wake.set()

    async def serve(self, session: SessionRecord, run: int, link: NodeLink) -> None:
        """Continue the run from its stored state, then follow it until the link closes."""
        is_running = False

        async def reconcile() -> None:
            nonlocal is_running
            try:
                is_running = await self._reconcile(session, run, link)
            except ShepherdError as error:
                log.warning("A run on a node went no further: %s", error)
                raise

        # Shielded, so that a closing link cannot cancel a start or a collection between commits.
        if not await asyncio.shield(self._beginning.start(link, reconcile)):
            await asyncio.sleep(_RETRY_AFTER_S)  # The job reconnects as soon as this returns.
        elif is_running:
            await self._follow(session, run, link)

    def end(
        self,
        session: SessionRecord,
        why: str | None,
        *,
        may_go_on: bool = False,
        on_purpose: bool = False,
    ) -> None:
        """End and collect the current run. The session is `lost` unless an exit is recorded."""
        run = session.run

        async def end_run() -> None:
            async with self._registry.lifecycle[session.id]:
                if session.on_host and session.run == run:
                    if on_purpose:
                        exited = seen.ProcessEnded(at=now_ms(), how="exited")
                        self._registry.observe(session, exited)
                    await self._end(session, why, may_go_on=may_go_on)

        self._ending.start(session.id, end_run)

    async def send_fetcher(self, session: SessionRecord, placement: Placement) -> None:
        """Replace a job that has died with one that fetches what it left."""
        assert placement.node_id is not None
        await self._nomad.remove(placement.job_id)
        placement.fetches += 1
        placement.job_id = f"{self._jobs.name(session.id, placement.run)}-fetch-{placement.fetches}"
        placement.instance_hash, placement.may_go_on = None, False
        job = self._jobs.to_fetch(placement.job_id, session.id, placement.run, placement.node_id)
        await self._submit(session, placement, job)

    async def place(self, session: SessionRecord) -> None:
        start = await node_workspaces.starting_point(session)
        for earlier in (p for p in session.placements if p.run == session.run):
            earlier.spooled, earlier.tree, earlier.may_go_on = session.spooled, start.tree, False
        session.begin_run()
        session.token_hash = None
        session.setup = session.setup or session.done_setup  # No service may start yet.
        job_id = self._jobs.name(session.id, session.run)
        placement = Placement(run=session.run, job_id=job_id, key_hash="", made_at=now_ms())
        session.placements = [*session.placements, placement]
        waiting = seen.Launched(at=now_ms(), claude_session_id=session.state.claude_session_id)
        self._registry.observe(session, waiting)
        job = self._jobs.for_session(job_id, session.id, session.run, session.needs)
        try:
            await self._submit(session, placement, job)
        except ToolFailed as error:
            await self._end(session, str(error))
            raise

    async def _submit(self, session: SessionRecord, placement: Placement, job: Json) -> None:
        key = new_token()
        placement.key_hash = token_hash(key)
        self.submitting.add(placement.job_id)
        try:
            self._registry.save(session)
            await self._db.committed()
            await self._nomad.submit(job, {"key": key})
        finally:
            self.submitting.discard(placement.job_id)
            self.heard_at[placement.job_id] = time.monotonic()
            self.wake.set()

    async def _reconcile(self, session: SessionRecord, run: int, link: NodeLink) -> bool:
        """Start, resume or collect the run as needed. Return True if it is running afterwards."""
        registry, hello = self._registry, link.hello
        async with registry.lifecycle[session.id]:
            placement = next((p for p in session.placements if p.run == run), None)
            if placement is None or placement.handed_back or link.closed.is_set():
                return False
            if placement.may_go_on and not (session.archived_at or hello.gone) and hello.started:
                placement.ended = placement.may_go_on = False
                session.on_host, session.note = True, None
                back = seen.Launched(
                    at=now_ms(),
                    claude_session_id=session.state.claude_session_id,
                    withholds_plans=session.review_plans,
                )
                registry.observe(session, back)
            if placement.ended:
                await self._collector.take(session, placement, link)
                return False
            if session.host_note:
                session.host_note = None
                registry.announce(session)
            await link.send(wire.CarryLink())
            if not hello.started:
                try:
                    await self._begin(session, placement, link)
                except (OutOfReach, StorageFailed):
                    raise
                except (ShepherdError, OSError) as error:
                    await self._end(session, str(error))
                    return False
            return True

    async def _begin(self, session: SessionRecord, placement: Placement, link: NodeLink) -> None:
        provider, node = providers.of(session), link.hello.node
        if provider.name not in link.hello.providers:
            raise ToolFailed(
                f"The Shepherd on {node} is too old to run {provider.program.title}. "
                "Upgrade it there, and resume the session."
            )
        support = features.nodes_of(provider)
        config = support.portable_config(self._env, session.own_workspace.repo_path, session.model)
        session.setup = session.setup or session.done_setup  # Each run gets a new workspace.
        make = await node_workspaces.send_start(link, session, self._sandboxes.for_nodes())
        demand = await self._spares.demand(session, make)
        if not await self._spares.take(link, session, demand):
            await node_workspaces.make_clone(link, make)
        await node_workspaces.send_config(link, config)
        context = await link.call(wire.Survey(config.variables, config.trusted), LaunchContext)
        copies = self._host.transcripts_dir(session)
        await takeover.copy_conversation(session, context.cwd, copies)
        note = await conversation_copies.write(session, context.cwd, Folder(copies))
        if session.conversation_source and not (session.copy_id or link.hello.copies_conversations):
            raise ToolFailed(
                f"The Shepherd on {node} is too old to rewind or fork {provider.program.title}. "
                "Upgrade it there, and resume the session."
            )
        session.note = note or session.note
        await node_transcripts.send(link, session, copies)
        placement.path = context.cwd
        session.node_paths = list(dict.fromkeys([*session.node_paths, context.cwd]))
        await self._launcher.start(session, context)
        self._registry.announce(session)
        self._spares.refill(link, session, demand)

    async def _follow(self, session: SessionRecord, run: int, link: NodeLink) -> None:
        copies, copied = self._host.transcripts_dir(session), None
        while True:
            link.seen_changed.clear()
            now = link.seen
            if session.run == run and (now.gone or now.leaving):
                stopped = f"Nomad has stopped its job on {link.hello.node}. Resume it to go on."
                self.end(session, stopped if now.leaving else None)
            elif session.run == run and now.transcripts != copied:
                copied = now.transcripts
                try:
                    await node_transcripts.fetch(link, session, copied, copies)
                except (ToolFailed, OSError) as error:
                    log.debug("Could not copy a transcript of session %s: %s", session.id, error)
                await asyncio.sleep(_COPY_EVERY_S)
            await link.seen_changed.wait()

    async def _end(
        self, session: SessionRecord, why: str | None, *, may_go_on: bool = False
    ) -> None:
        session.note = why or session.note
        if placement := session.placement:
            placement.may_go_on = may_go_on
        await self._launcher.reap(session)

    async def release(self, session: SessionRecord) -> None:
        session.host_note = None
        if (placement := session.placement) and not placement.handed_back:
            placement.ended = True
            self._registry.save(session)
            if link := self._host.links.get((session.id, placement.run)):
                try:
                    await self._collector.take(session, placement, link)
                except ToolFailed as error:  # Collection is retried when the job reconnects.
                    log.warning("Session %s was not handed back: %s", session.id, error)
                link.close()
        self.wake.set()

    def _close_links(self) -> None:
        """Make each job reconnect, so that its run continues from the stored state."""
        for link in self._host.links.values():
            link.close()
