"""The repo's `run` and `teardown` as they apply to a session now, and running the teardown."""

from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain.errors import ShepherdError
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, plain_output
from shepherd.domain.tokens import redact
from shepherd.domain.workspace_commands import PORT_VARIABLE, Command
from shepherd.hosts.environments import Environments
from shepherd.hosts.registry import HostRegistry
from shepherd.workspaces.repo_config import CONFIG_FILE, DEFAULTS, services_in
from shepherd.workspaces.repos import Repos
from shepherd.workspaces.schemas import RepoConfig


class Declared(NamedTuple):
    services: dict[str, str]
    teardown: str | None
    teardown_timeout_s: float
    asks: RepoAsks  # Those of the above that the user has yet to agree to.


@dataclass(eq=False)
class RepoCommands:
    _repos: Repos
    _hosts: HostRegistry
    _environments: Environments

    async def declared(self, session: SessionRecord) -> Declared:
        """Read them from the current base, so that an agent cannot choose what they are."""
        workspace = session.own_workspace
        base = await self._repos.base(workspace.repo_path, workspace.base_branch)
        choices = RepoConfig(sandbox_profile=session.sandbox_profile)
        config, asks = await self._repos.policy(base, choices)
        run, teardown = (asks.run, asks.teardown) if asks else ((), None)

        def unless_agreed(part: RepoAsks) -> RepoAsks:
            return RepoAsks() if self._repos.has_consent(workspace.repo_path, part) else part

        return Declared(
            services=dict(run or services_in(config)),
            teardown=teardown or config.teardown,
            teardown_timeout_s=config.teardown_timeout_s or DEFAULTS["teardown_timeout_s"],
            asks=RepoAsks(
                run=unless_agreed(RepoAsks(run=run)).run,
                teardown=unless_agreed(RepoAsks(teardown=teardown)).teardown,
            ),
        )

    async def tear_down(self, session: SessionRecord) -> str | None:
        """Run the teardown, and say what went wrong. A failure must not stop the archive."""
        if not (session.workspace and session.run) or (session.is_remote and not session.on_host):
            return None
        try:
            declared = await self.declared(session)
        except ShepherdError:  # The repo or the base has gone, and with it any teardown.
            return None
        if not declared.teardown:
            return None
        if declared.asks.teardown:
            return (
                f"The teardown in {CONFIG_FILE} did not run, because you have not agreed to it. "
                "You are asked when the next agent starts in this repo. After that, restore and "
                "archive this session to run it."
            )
        variables = {PORT_VARIABLE: str(session.port)} if session.port else {}
        command = Command("teardown", declared.teardown, variables)
        timeout_s = declared.teardown_timeout_s
        commands = self._hosts.of(session).workspace_commands
        session.setup = session.setup or session.done_setup  # A restore must build it up again.
        try:
            ran = await commands.run(session, command, self._environments.of(session), timeout_s)
        except (ShepherdError, OSError) as error:
            return f"The teardown did not run. {error}"
        if ran.exit_code == 0:
            return None
        outcome = f"failed with exit code {ran.exit_code}"
        if ran.exit_code is None:
            outcome = f"was ended after {timeout_s:g} s (`teardown_timeout_s`)"
        last = one_line(" ".join(plain_output(redact(ran.output)).splitlines()[-3:]), 300)
        return f"The teardown {outcome}." + (f" Its last output was: {last}" if last else "")
