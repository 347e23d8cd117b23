"""Runs single commands and the shell in a session's workspace."""

import asyncio
import codecs
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact, redact_so_far
from shepherd.domain.workspace_commands import SHELL, Command, CommandResult
from shepherd.domain.workspace_responses import ExecResult
from shepherd.hosts.environments import Environments
from shepherd.hosts.protocol import Viewer
from shepherd.hosts.registry import HostRegistry
from shepherd.providers import registry as providers
from shepherd.sessions import ports
from shepherd.sessions.registry import SessionRegistry
from shepherd.system.waiting import until_one_ends
from shepherd.workspace_commands.schemas import NewExec
from shepherd.workspace_commands.watcher import Watcher

_USERS_SHELL = 'exec "${SHELL:-/bin/sh}"'
_OUTPUT_POLL_S = 0.05


@dataclass(eq=False)
class CommandRunner:
    _registry: SessionRegistry
    _hosts: HostRegistry
    _environments: Environments
    _watcher: Watcher
    _operator_token: str | None

    async def prepare(self, session: SessionRecord) -> dict[str, str]:
        """Raise unless a command can run in the workspace now. Return the variables to add."""
        workspace = session.own_workspace
        if session.archived_at:
            raise WrongState(f"{session.name} is archived. `shepherd restore` brings it back.")
        if session.asks:  # The answer may change its profile.
            raise WrongState(f"{session.name} waits for your consent. See `shepherd answer`.")
        if session.is_remote and not session.on_host:
            raise WrongState(
                f"{session.name} has a workspace on a node only while its agent runs. Resume it."
            )
        if not (session.is_remote or Path(workspace.path).is_dir()):
            raise WrongState(f"The workspace {workspace.path} is gone. Archive and restore it.")
        await self._hosts.of(session).check(session.sandbox_profile, providers.of(session))
        had_port, variables = session.port, ports.reserve(session, self._registry.port_holders())
        if session.port != had_port:  # An earlier release started it.
            self._registry.announce(session)
        return variables

    async def start(self, session: SessionRecord, command: Command) -> None:
        """The caller holds the session's lifecycle lock, and has called `prepare`."""
        commands = self._hosts.of(session).workspace_commands
        await commands.start(session, command, self._environments.of(session))
        await self._watcher.refresh(session)

    async def run(self, session: SessionRecord, new: NewExec) -> ExecResult:
        command = await self._single_command(session, new, is_followed=False)
        ran = await self._run(session, command, new.timeout_s)
        output = redact(ran.output, self._operator_token).decode(errors="replace")
        return {"exitCode": ran.exit_code, "output": output}

    async def stream(
        self, session: SessionRecord, new: NewExec, show: Callable[[str], Awaitable[None]]
    ) -> int | None:
        """Show all of the output as it comes, and return the exit code. Cancelling ends it."""
        command = await self._single_command(session, new, is_followed=True)
        commands, held = self._hosts.of(session).workspace_commands, b""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        async def follow() -> None:
            nonlocal held
            offset = 0
            while True:
                data = await commands.read_output(session, command.name, offset)
                safe, held = redact_so_far(held + data, self._operator_token)
                if text := decoder.decode(safe):
                    await show(text)
                offset += len(data)
                await asyncio.sleep(0 if data else _OUTPUT_POLL_S)

        running = asyncio.create_task(self._run(session, command, new.timeout_s))
        await until_one_ends(running, follow())
        if rest := decoder.decode(held, final=True):
            await show(rest)
        return running.result().exit_code

    async def start_shell(self, session: SessionRecord) -> None:
        """A session has one shell, which all viewers share. It lasts until it exits."""
        async with self._registry.lifecycle[session.id]:
            variables = await self.prepare(session)
            if not await self._has_shell(session):
                await self.start(
                    session, Command(SHELL, _USERS_SHELL, variables, in_subfolder=True)
                )

    async def open_shell(self, session: SessionRecord, cols: int, rows: int) -> Viewer:
        """This starts nothing, so that a viewer that reconnects does not bring a shell back."""
        if not await self._has_shell(session):
            raise WrongState(f"{session.name} has no running shell.")
        commands = self._hosts.of(session).workspace_commands
        return await commands.open_terminal(session, SHELL, cols, rows)

    async def _single_command(
        self, session: SessionRecord, new: NewExec, *, is_followed: bool
    ) -> Command:
        async with self._registry.lifecycle[session.id]:
            variables = await self.prepare(session)
        name = f"exec-{secrets.token_hex(4)}"
        return Command(name, new.command, variables, in_subfolder=True, is_followed=is_followed)

    async def _run(
        self, session: SessionRecord, command: Command, timeout_s: float
    ) -> CommandResult:
        commands, env = self._hosts.of(session).workspace_commands, self._environments.of(session)
        self._watcher.expect_changes(session)
        ran = await commands.run(session, command, env, timeout_s)
        self._watcher.ask_about(session, ran.refused)
        return ran

    async def _has_shell(self, session: SessionRecord) -> bool:
        survey = await self._watcher.refresh(session)
        return any(command.name == SHELL and command.is_running for command in survey.commands)
