"""Polls Nomad for the state of its nodes, and of each job that has no link to the server."""

import logging
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shepherd.cluster.nomad_client import Allocation, Job, Node, Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.cluster.remote_runs import RemoteRuns
from shepherd.domain import responses
from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.events import ClusterFull, HostsChanged
from shepherd.domain.placements import Placement
from shepherd.domain.session import SessionRecord
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_BUSY_EVERY_S = 0.5
_IDLE_EVERY_S = 3
_QUIET_S = 3  # After a restart, a healthy link reconnects sooner than this.
_SLOW_START_S = 15
_DRAIN_GRACE_S = 15
_MAX_FETCHES = 3
_GIVE_UP_AFTER_MS = 30 * 86_400_000


class _JobState(NamedTuple):
    job: Job | None
    allocation: Allocation | None

    @property
    def is_over(self) -> bool:
        if self.allocation:
            return self.job is None or self.allocation.is_over
        return self.job is None or self.job.stop


@dataclass(eq=False)
class ClusterMonitor:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _runs: RemoteRuns
    _host: NomadHost
    _nomad: Nomad
    _jobs: Jobs
    _settings: Settings

    def __post_init__(self) -> None:
        self._nodes: list[Node] = []
        self._nodes_at, self._started_at = 0.0, time.monotonic()
        self._failure: str | None = None
        self._is_busy = False
        loop = Periodic(
            "cluster", self._poll, self._pause_s, wake=self._runs.wake, min_pause_s=_BUSY_EVERY_S
        )
        self._background.add_loop(loop)

    def _pause_s(self) -> float | None:
        if not self._settings.nomad:
            return None
        return 0 if self._is_busy else _IDLE_EVERY_S

    async def _poll(self) -> None:
        if not self._settings.nomad:
            return
        self._is_busy, before = False, (self._nodes, self._failure)
        try:
            self._is_busy = await self._reconcile()
            self._failure = None
        except ShepherdError as error:  # The list of hosts shows this error.
            if self._failure != str(error):
                log.warning("%s", error)
            self._failure = str(error)
        if before != (self._nodes, self._failure):
            self._events.publish(HostsChanged({}))
        for session, placement in self._unlinked():
            if placement.path and not placement.ended and self._silent_s(placement) > _QUIET_S:
                self._note(session, f"{placement.node} is out of reach, so this may be old news.")

    async def hosts(self) -> list[responses.Host]:
        hosted = [s for s in self._registry.listed() if s.on_host and s.workspace]
        here = sum(not session.is_remote for session in hosted)
        local = _host_row("local", "local", here, None)
        if not self._settings.nomad:
            return [local]
        try:
            nodes, failure = await self._nomad.nodes(), None
        except ToolFailed as error:
            nodes, failure = self._nodes, str(error)
        there = [session.placement.node_id for session in hosted if session.placement]
        rows = [
            _host_row(node.name, "nomad", there.count(node.id), failure or node.why_not_ready)
            for node in sorted(nodes, key=lambda node: node.name)
        ]
        return [local, *(rows or [_host_row("nomad", "nomad", 0, failure or "It has no nodes.")])]

    @property
    def is_ready(self) -> bool:
        return not self._failure and any(node.why_not_ready is None for node in self._nodes)

    async def _reconcile(self) -> bool:
        """Reconcile unlinked jobs with Nomad. Return True if a change is expected soon."""
        if time.monotonic() - self._nodes_at >= _IDLE_EVERY_S:
            first = not self._nodes_at
            self._nodes, self._nodes_at = await self._nomad.nodes(), time.monotonic()
            self._leave_drained_nodes()
            if first:
                await self._remove_orphan_jobs()
        due = [
            (s, p, p.job_id) for s, p in self._unlinked() if p.job_id not in self._runs.submitting
        ]
        if not due:
            return False
        jobs = await self._nomad.jobs(self._jobs.prefix)
        allocations = await self._nomad.allocations(self._jobs.prefix)
        for session, placement, job_id in due:
            state = _JobState(jobs.get(job_id), allocations.get(job_id))
            is_same = placement.job_id == job_id and any(p is placement for p in session.placements)
            if is_same and (session.id, placement.run) not in self._host.links:
                if placement.ended:
                    await self._sync_ended(session, placement, state)
                else:
                    await self._sync(session, placement, state)
        return any(self._silent_s(placement) < _SLOW_START_S for _, placement, _ in due)

    async def _sync(self, session: SessionRecord, placement: Placement, state: _JobState) -> None:
        allocation, silent_s = state.allocation, self._silent_s(placement)
        again = "Resume it to go on." if placement.path else "See `shepherd doctor --host nomad`."
        if state.is_over:
            how = f" on {allocation.node_name} ({allocation.last_event})" if allocation else ""
            self._runs.end(session, f"Its job has ended{how}. {again}")
        elif allocation is None:
            if why := await self._nomad.why_unplaced(placement.job_id):
                self._note(session, f"Waits for room on the cluster: {why}.")
                if "exhausted" in why:
                    self._events.publish(ClusterFull())
        elif allocation.client_status == "unknown" and silent_s > self._settings.nomad_lost_after_s:
            why = f"{allocation.node_name} has gone silent. Resume it from its last snapshot."
            self._runs.end(session, why, may_go_on=bool(placement.path))
        elif not placement.path and silent_s > _SLOW_START_S:
            self._note(
                session,
                f"Its job on {allocation.node_name} has not reached {self._settings.ingress_url} "
                f"({allocation.last_event}). {again}",
            )

    async def _sync_ended(
        self, session: SessionRecord, placement: Placement, state: _JobState
    ) -> None:
        is_old = now_ms() - max(placement.made_at, session.updated_at) > _GIVE_UP_AFTER_MS
        is_unwanted = session.archived_at or not placement.may_go_on
        is_out_of_retries = state.is_over and placement.fetches >= _MAX_FETCHES
        is_draining = any(node.drain and node.id == placement.node_id for node in self._nodes)
        if placement.handed_back and is_draining and self._silent_s(placement) < _DRAIN_GRACE_S:
            return  # If the job is purged before Nomad sees it end, the drain may never finish.
        if placement.handed_back or not placement.path or is_out_of_retries or is_old:
            await self._nomad.remove(placement.job_id)
            if placement.path and not placement.handed_back:
                session.note = (
                    f"Its last work could not be fetched from {placement.path} on {placement.node}."
                )
            session.placements = [p for p in session.placements if p is not placement]
            self._runs.heard_at.pop(placement.job_id, None)
            self._registry.announce(session)
        elif state.is_over:
            await self._runs.send_fetcher(session, placement)
        elif is_unwanted and state.job and not (state.job.stop or placement.fetches):
            placement.may_go_on = False
            await self._nomad.stop(placement.job_id)  # Nomad may reach the node when we cannot.

    def _leave_drained_nodes(self) -> None:
        """End the runs on draining nodes, or Nomad would kill them at the drain's deadline."""
        drained = {node.id for node in self._nodes if node.drain}
        for session in self._registry.sessions.values() if drained else ():
            placement = session.placement
            if placement and session.on_host and placement.node_id in drained:
                why = f"{placement.node} is being drained. Resume it to go on elsewhere."
                self._runs.end(session, why)

    async def _remove_orphan_jobs(self) -> None:
        """Remove this server's jobs that have no session. A running job may hold work, so stays."""
        jobs = await self._nomad.jobs(self._jobs.prefix)
        known = {p.job_id for s in self._registry.sessions.values() for p in s.placements}
        for job in jobs.values():
            if job.id not in known and job.status != "running" and "-check-" not in job.id:
                await self._nomad.remove(job.id)

    def _unlinked(self) -> list[tuple[SessionRecord, Placement]]:
        everyone = ((s, p) for s in self._registry.sessions.values() for p in s.placements)
        return [(s, p) for s, p in everyone if (s.id, p.run) not in self._host.links]

    def _silent_s(self, placement: Placement) -> float:
        return time.monotonic() - self._runs.heard_at.get(placement.job_id, self._started_at)

    def _note(self, session: SessionRecord, note: str) -> None:
        unlinked = (session.id, session.run) not in self._host.links
        if unlinked and session.on_host and session.host_note != note:
            session.host_note = note
            self._registry.announce(session)


def _host_row(
    name: str, kind: Literal["local", "nomad"], sessions: int, why_not: str | None
) -> responses.Host:
    return {"name": name, "kind": kind, "ready": not why_not, "sessions": sessions, "note": why_not}
