"""Prepares, hands out and removes spares, which are the warm workspaces of this node.

A spare is made from what the server sends of the base, and never from a session's workspace. It is
taken at most once, and then follows that run's folder into the trash.
"""

import asyncio
import os
import secrets
import shlex
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.launch import placeholder_key
from shepherd.domain.text import listing, one_line, well_formed
from shepherd.domain.workspace_commands import PORT_VARIABLE, Command, CommandResult
from shepherd.git.worktree_include import path_from_stored
from shepherd.node import folders, spare_store
from shepherd.node.agent import Agent
from shepherd.node.cache import Cache
from shepherd.node.spare_store import Spare
from shepherd.providers import registry as providers
from shepherd.system.files import remove_tree, take_lock
from shepherd.warm_workspaces import checking_out, rules

# It shares the job's resources, so the agent goes first and outlives it when memory runs out.
_YIELDING = "{ echo 1000 > /proc/self/oom_score_adj; } 2>/dev/null; exec nice /bin/sh -c "


class Spares:
    def __init__(
        self, home: folders.NodeHome, session_and_run: tuple[str, int], env: Mapping[str, str]
    ) -> None:
        self._home, self._session_and_run, self._env = home, session_and_run, env
        self._upkeep: asyncio.Task[None] | None = None

    async def take(
        self, folder: Path, cache: Cache, order: wire.TakeSpare
    ) -> tuple[Agent | None, wire.SpareTaken]:
        """Give this run a spare with its branch and files, or say why it must start cold."""
        await self.give_up()
        async with spare_store.locked(self._home) as spares:
            alike = [spare for spare in spares if spare.label == order.label]
            if (spare := next((each for each in alike if each.is_usable), None)) is None:
                problem = next((each.problem for each in alike if each.problem), None)
                return None, wire.SpareTaken(False, problem)
            spare.state, spare.taken_by = "taken", self._session_and_run
            spare.save()
        try:
            if (warm := Agent.load(spare.folder, self._env)) is None:
                raise ToolFailed(f"{spare.folder} is damaged.")
            wanted = order.make.workspace
            files = wanted.changes or wanted.base_commit
            changed = await checking_out.changed_inputs(warm.workspace, order.setup, files)
            agent = await warm.hand_over(
                folder, self._session_and_run, cache, order.make, self._env
            )
        except (ShepherdError, OSError) as error:
            await self.give_up()
            return None, wire.SpareTaken(False, _problem(error))
        inputs = one_line(well_formed(listing(changed)), 500) if changed else None
        return agent, wire.SpareTaken(True, port=spare.port, changed_inputs=inputs)

    async def give_up(self) -> None:
        """Leave for removal what an interrupted start of this run has taken."""
        async with spare_store.locked(self._home) as spares:
            for spare in spares:
                if spare.state == "taken" and spare.taken_by == self._session_and_run:
                    spare.state = "unfinished"
                    spare.save()

    async def follow_into_trash(self) -> None:
        """Move each taken spare whose run has been collected into that run's place in the trash."""
        async with spare_store.locked(self._home) as spares:
            for spare in spares:
                if spare.state == "taken" and not self._home.find(*spare.taken_by):
                    if trashed := self._home.find_in_trash(*spare.taken_by):
                        spare.folder.rename(trashed / "warm")
                    else:
                        self._home.discard(spare.folder)

    def start_upkeep(self, included: Path, cache: Cache, order: wire.KeepSpares) -> None:
        self._upkeep = self._upkeep or asyncio.create_task(self._keep(included, cache, order))

    async def stop_upkeep(self) -> None:
        """End a `setup` that is running. A later job removes what it has made."""
        if self._upkeep:
            self._upkeep.cancel()
            await asyncio.wait([self._upkeep])

    async def _keep(self, included: Path, cache: Cache, order: wire.KeepSpares) -> None:
        try:
            await self.follow_into_trash()
            await self._remove_unwanted(order)
            if recipe := order.recipe:
                for port in recipe.ports:
                    if not await self._add(order, recipe, port, included, cache):
                        break
        except (ShepherdError, OSError) as error:  # Nomad's logs must not get the error's text.
            print(f"Cannot keep warm workspaces: {type(error).__name__}", file=sys.stderr)

    async def _remove_unwanted(self, order: wire.KeepSpares) -> None:
        async with spare_store.locked(self._home) as spares:
            extra = spare_store.unwanted(spares, order.label, order.count)
            for spare in extra:
                spare.state = "unfinished"
                spare.save()
        for spare in extra:
            if (held := await folders.lock(spare.folder)) is not None:
                try:
                    await self._remove(spare)
                finally:
                    os.close(held)
        await asyncio.to_thread(self._home.empty_trash)

    async def _remove(self, spare: Spare) -> None:
        with suppress(ShepherdError, OSError):  # As at an archive, a failure does not keep it.
            if warm := Agent.load(spare.folder, self._env_for_commands):
                await warm.stop()  # A job that was killed may have left `setup` running.
                if spare.teardown:
                    await _run(warm, spare, spare.teardown, spare.teardown_timeout_s)
        async with spare_store.locked(self._home):
            self._home.discard(spare.folder)

    async def _add(
        self,
        order: wire.KeepSpares,
        recipe: wire.SpareRecipe,
        port: int | None,
        included: Path,
        cache: Cache,
    ) -> bool:
        """Prepare one more if the node has too few. Return whether that has worked."""
        async with spare_store.locked(self._home) as spares:
            alike = (spare for spare in spares if spare.label == order.label)
            if sum(each.is_usable or each.is_being_prepared for each in alike) >= order.count:
                return False
            spare = Spare(
                path=str(self._home.warm / secrets.token_hex(8)),
                label=order.label,
                made_at=time.time(),
                port=port,
                teardown=recipe.teardown,
                teardown_timeout_s=recipe.teardown_timeout_s,
            )
            spare.folder.mkdir(mode=0o700)
            spare.save()
            held = take_lock(spare.folder / folders.LOCK_FILE)
        assert held is not None
        try:
            try:
                await self._prepare(spare, recipe, included, cache)
                spare.state = "ready"
            except (ShepherdError, OSError) as error:
                spare.problem = _problem(error)
            async with spare_store.locked(self._home):
                spare.save()
        finally:
            os.close(held)
        return spare.state == "ready"

    async def _prepare(
        self, spare: Spare, recipe: wire.SpareRecipe, included: Path, cache: Cache
    ) -> None:
        folder, env = spare.folder, self._env_for_commands
        warm = await Agent.make(folder, (folder.name, 0), cache, recipe.make, env, is_spare=True)
        for name in map(path_from_stored, warm.workspace.included):
            if (included / name).is_file():
                (target := warm.path_in("work", name)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(included / name, target)
        warm.allow(recipe.allowed_hosts)
        script = _YIELDING + shlex.quote(recipe.setup)
        ran = await _run(warm, spare, script, rules.SETUP_TIMEOUT_S)
        if ran.exit_code != 0:
            raise ToolFailed(rules.setup_failure(ran.exit_code, ran.output))
        if warm.session.sandboxed:  # The job writes transcripts there, so it must hold no link.
            await asyncio.to_thread(remove_tree, warm.config.path)

    @property
    def _env_for_commands(self) -> dict[str, str]:
        """A sandbox needs a model key to start, and a spare must not get a session's."""
        variable = providers.default().conventions.key_variables[0]
        return {**self._env, variable: placeholder_key("spare")}


async def _run(warm: Agent, spare: Spare, script: str, timeout_s: float) -> CommandResult:
    """Run a command under the spare's profile, and end all that it has started."""
    await warm.host.check(warm.session.sandbox_profile, providers.of(warm.session))
    command = Command("spare", script, {PORT_VARIABLE: str(spare.port)} if spare.port else {})
    return await warm.host.workspace_commands.run(warm.session, command, warm.env, timeout_s)


def _problem(error: Exception) -> str:
    return one_line(well_formed(str(error)), 500)
