"""Decides which warm workspace a session may take on its node, and which the node should keep."""

import hashlib
import logging
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from shepherd.cluster import node_wire as wire
from shepherd.cluster import node_workspaces
from shepherd.cluster.node_link import NodeLink
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.domain.errors import ShepherdError
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.git import snapshots
from shepherd.providers import registry as providers
from shepherd.sessions import ports
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.system.background import Background
from shepherd.system.waiting import wait_for_event
from shepherd.warm_workspaces.folders import included_versions
from shepherd.workspaces.repos import Base, Repos
from shepherd.workspaces.schemas import RepoConfig

log = logging.getLogger(__name__)

_CHECK_SETUP_EVERY_S = 0.5


class Demand(NamedTuple):
    """What the repo asks for when a run begins."""

    base: Base
    size: int
    label: wire.SpareLabel
    setup: str | None  # None unless spares are wanted, and the session may run the repo's `setup`.
    make: wire.MakeWorkspace
    allowed_hosts: list[str]


@dataclass(eq=False)
class NodeSpares:
    _background: Background
    _registry: SessionRegistry
    _repos: Repos
    _repo_commands: RepoCommands
    _jobs: Jobs

    def __post_init__(self) -> None:
        self._refilling = self._background.runner("warm workspaces on nodes")

    async def demand(self, session: SessionRecord, make: wire.MakeWorkspace) -> Demand | None:
        workspace, profile = session.own_workspace, session.sandbox_profile
        try:
            base = await self._repos.base(workspace.repo_path, workspace.base_branch)
            config, asks = await self._repos.policy(base, RepoConfig(sandbox_profile=profile))
            included = await included_versions(base.repo) if config.warm_workspaces else {}
        except (ShepherdError, OSError):  # The branch has gone, or the repo's file is not valid.
            return None
        setup, size = config.setup or (asks and asks.setup), config.warm_workspaces or 0
        label = wire.SpareLabel(
            base=_hash(self._jobs.prefix, workspace.repo_path, workspace.base_branch),
            version=_hash(setup, included, make.settings, make.identity, make.options),
            kind=_hash(profile, sorted(session.allowed_hosts)),
        )
        allowed = session.setup if size and session.setup == setup else None
        return Demand(base, size, label, allowed, make, list(session.allowed_hosts))

    async def take(self, link: NodeLink, session: SessionRecord, demand: Demand | None) -> bool:
        """Try to start the run in a warm workspace, and note on the session how that went."""
        node, session.warm_note = link.hello.node, None
        if demand is None or demand.setup is None:
            return False
        if session.run > 1:
            session.warm_note = "This run started cold, because it continues an earlier one."
            return False
        if not link.hello.keeps_spares:
            session.warm_note = f"It started cold. Upgrade Shepherd on {node} for warm starts."
            return False
        order = wire.TakeSpare(demand.label, demand.make, demand.setup)
        taken = await link.call(order, wire.SpareTaken)
        if not taken.is_taken:
            why = f"The warm workspace on {node} was of no use: {taken.problem}"
            why = why if taken.problem else f"{node} had no warm workspace ready for it."
            session.warm_note = f"It started cold. {why}"
            return False
        others = (s for s in self._registry.port_holders() if s is not session)
        has_port = taken.port and all(s.archived_at or s.port != taken.port for s in others)
        if has_port:  # `setup` may have written the port into the workspace.
            session.port = taken.port
        if taken.changed_inputs:
            session.warm_note = f"It started warm, and setup ran again for {taken.changed_inputs}."
        elif not has_port:
            session.warm_note = "It started warm, and setup ran again because its ports were taken."
        else:
            session.warm_note = "It started warm, so setup did not have to run."
            session.setup, session.done_setup = None, session.setup
        return True

    def refill(self, link: NodeLink, session: SessionRecord, demand: Demand | None) -> None:
        if demand and link.hello.keeps_spares:
            self._refilling.start(link, partial(self._refill, link, session, demand))

    async def _refill(self, link: NodeLink, session: SessionRecord, demand: Demand) -> None:
        while session.setup and not link.closed.is_set():  # Two at once might not fit the job.
            await wait_for_event(link.closed, _CHECK_SETUP_EVERY_S)
        try:
            recipe = await self._send_recipe(link, session, demand) if demand.setup else None
            await link.execute(wire.KeepSpares(demand.label, demand.size, recipe))
        except (ShepherdError, OSError) as error:
            if not link.closed.is_set():
                log.warning("No warm workspace is prepared on %s. %s", link.hello.node, error)

    async def _send_recipe(
        self, link: NodeLink, session: SessionRecord, demand: Demand
    ) -> wire.SpareRecipe:
        """Send the base's tip and the included files. None of it comes from the session's work."""
        base, included = demand.base, demand.make.workspace.included
        if base.commit not in link.cached:
            await node_workspaces.send_history(link, base.repo, [base.commit])
        await node_workspaces.send_included(link, "included", base.repo, included)
        workspace = Workspace(
            repo_path=str(base.repo),
            base_branch=base.branch,
            base_commit=base.commit,
            branch=base.branch,
            path="",
            included=included,
        )
        at, holders = snapshots.of_commit(base.commit), self._registry.port_holders()
        stand_ins = [replace(session, port=None) for _ in range(demand.size)]
        for stand_in in stand_ins:
            ports.reserve(stand_in, [*holders, *stand_ins])
        declared = await self._repo_commands.declared(session)
        return wire.SpareRecipe(
            make=replace(demand.make, workspace=workspace, at=at, provider=providers.DEFAULT),
            setup=demand.setup or "",
            allowed_hosts=demand.allowed_hosts,
            ports=[stand_in.port for stand_in in stand_ins],
            teardown=None if declared.asks.teardown else declared.teardown,
            teardown_timeout_s=declared.teardown_timeout_s,
        )


def _hash(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()
