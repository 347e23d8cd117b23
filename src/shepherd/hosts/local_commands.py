"""Commands in workspaces on this machine. Like an agent, each has a sidecar and a tmux pane."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.errors import ToolFailed
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.screen_text import plain_text
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import new_token
from shepherd.domain.workspace_commands import (
    MAX_OUTPUT_BYTES,
    MAX_REFUSALS,
    OUTPUT_CHUNK_BYTES,
    SERVICE_PREFIX,
    SHELL,
    Command,
    CommandResult,
    CommandState,
    Listener,
    Refusal,
    Survey,
)
from shepherd.home import Home
from shepherd.hosts import command_refusals
from shepherd.hosts.listeners import Listeners, Owner, Streams
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sidecar import wire
from shepherd.sidecar.run_folder import KILL_AFTER_S, RunFolder
from shepherd.system import process_marks, process_tree, processes
from shepherd.system.clock import now_ms
from shepherd.system.files import remove_tree
from shepherd.system.networks import Network
from shepherd.system.terminal import Terminal
from shepherd.system.tmux import Tmux
from shepherd.system.waiting import run_to_completion

SEPARATOR = "_"  # A pane is named by its session's id, this, and the command's name.
_START_TIMEOUT_S = 30
_POLL_S = 0.03
_READER_GRACE_S = 30
_LOG_LINES = 2_000
_MAX_PRINTED_BYTES = 100_000_000
# tmux ends a pane whose terminal nobody holds open, so the sidecar keeps it as descriptor 3.
_TO_FILE = ("/bin/sh", "-c", 'exec "$@" 3<&0 >"$0" 2>&1 </dev/null')


class LocalCommands:
    """All that is known of a command is in its folder, so it outlives the server."""

    def __init__(self, home: Home, sandboxes: Sandboxes, tmux: Tmux) -> None:
        self._home, self._sandboxes, self._tmux = home, sandboxes, tmux
        self._listeners = Listeners()
        # The folders of the commands that `run` waits for, and how much output has been read.
        self._awaited: dict[Path, int] = {}
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def start(self, session: SessionRecord, command: Command, env: dict[str, str]) -> None:
        await self._start(session, command, env | {"TERM": "tmux-256color"}, ())

    async def run(
        self, session: SessionRecord, command: Command, env: dict[str, str], timeout_s: float
    ) -> CommandResult:
        folder = self._folder(session, command.name)
        file, deadline = folder.path / "output", time.monotonic() + timeout_s
        self._awaited[folder.path] = 0
        try:
            await self._start(session, command, env, (*_TO_FILE, str(file)))
            while folder.is_running() and time.monotonic() < deadline:
                if file.stat().st_size > _MAX_PRINTED_BYTES:
                    break
                await asyncio.sleep(_POLL_S)
            code = _exit_code(folder)
            if command.is_followed:
                await self._until_read(folder, deadline + _READER_GRACE_S)
            with file.open("rb") as output:
                output.seek(max(output.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES, 0))
                return CommandResult(
                    code, output.read(MAX_OUTPUT_BYTES), command_refusals.take(folder)
                )
        except FileNotFoundError:
            raise ToolFailed("The command was ended, because its session was archived.") from None
        finally:
            await run_to_completion(self._remove(session, command.name))
            del self._awaited[folder.path]

    async def read_output(self, session: SessionRecord, name: str, offset: int) -> bytes:
        if (path := self._folder(session, name).path) in self._awaited:
            self._awaited[path] = offset
            with suppress(FileNotFoundError), (path / "output").open("rb") as file:
                return os.pread(file.fileno(), OUTPUT_CHUNK_BYTES, offset)
        return b""

    async def stop(self, session: SessionRecord, name: str) -> None:
        if (folder := self._folder(session, name)).path.is_dir():
            (folder.path / "stopped").touch()
            await processes.in_thread(lambda: _end(folder))

    async def remove_all(self, session: SessionRecord) -> None:
        async with self._starting[session.id]:
            await asyncio.gather(*(self._remove(session, name) for name in self._names(session)))
        self._listeners.forget(session.id)

    async def log(self, session: SessionRecord, name: str) -> str:
        pane = _pane_name(session, name)
        screens = await self._tmux.capture([pane], history_lines=_LOG_LINES, join_lines=True)
        return plain_text(screens.get(pane, "")).strip("\n")

    async def open_terminal(
        self, session: SessionRecord, name: str, cols: int, rows: int
    ) -> Terminal:
        return self._tmux.attach(_pane_name(session, name), cols, rows, passive=False)

    async def survey(self, sessions: Sequence[SessionRecord]) -> dict[str, Survey]:
        for session in sessions:
            await self._remove_abandoned(session)
            self._share_allowlist(session)
        listeners, surveys = await self._find_listeners(sessions), {}
        for session in sessions:
            states = [_state(name, self._folder(session, name)) for name in self._names(session)]
            surveys[session.id] = Survey(states, listeners[session.id], self._refusals(session))
        return surveys

    async def connect(self, session: SessionRecord, port: int) -> Streams:
        if not self._listeners.knows(session.id, port):
            await self._find_listeners([session])
        return await self._listeners.connect(session.id, port)

    def network_of(self, session: SessionRecord) -> Network | None:
        """Return the private network that an autonomous session's sandboxes share, if one runs."""
        for name in ("", *self._names(session)) if session.sandbox_profile == "autonomous" else ():
            known = self._folder(session, name).processes()
            is_alive = known and process_tree.started_near(known.child_pid, known.child_started_at)
            if known and is_alive and (network := Network.of(known.child_pid)):
                return network
        return None

    async def _until_read(self, folder: RunFolder, deadline: float) -> None:
        """End the command, so that it prints no more, and wait for its reader to catch up."""
        await processes.in_thread(lambda: _end(folder))
        size = (folder.path / "output").stat().st_size
        while self._awaited[folder.path] < size and not (folder.path / "stopped").exists():
            if time.monotonic() > deadline or not folder.path.is_dir():
                raise ToolFailed("The rest of the output was not read in time. Send it to a file.")
            await asyncio.sleep(_POLL_S)

    async def _find_listeners(self, sessions: Sequence[SessionRecord]) -> dict[str, list[Listener]]:
        folders = {
            Owner(session.id, name): self._folder(session, name)
            for session in sessions
            for name in ("", *self._names(session))
        }
        return await self._listeners.find(folders)

    def _share_allowlist(self, session: SessionRecord) -> None:
        hosts = self._sandboxes.allowed_hosts(session)
        for folder in self._behind_allowlist(session):
            if folder.is_running() and folder.allowlist() != hosts:
                with suppress(OSError):  # The next survey tries again.
                    folder.write_allowlist(hosts)

    def _refusals(self, session: SessionRecord) -> list[Refusal]:
        taken = map(command_refusals.take, self._behind_allowlist(session))
        return [refusal for refusals in taken for refusal in refusals][:MAX_REFUSALS]

    def _behind_allowlist(self, session: SessionRecord) -> list[RunFolder]:
        names = self._names(session) if session.sandbox_profile == "autonomous" else []
        return [self._folder(session, name) for name in names]

    async def _start(
        self, session: SessionRecord, command: Command, env: dict[str, str], prefix: Sequence[str]
    ) -> None:
        """Return once the command has started, so that the next one can join its network."""
        workspace, folder = session.own_workspace, self._folder(session, command.name)
        pane = _pane_name(session, command.name)
        spec = LaunchSpec(
            session_id=session.id,
            run=1,
            token=new_token(),
            executable="/bin/sh",
            args=["-c", command.script],
            overlay=None,
            hooks_need_token=False,
            env=env,
            variables=command.variables,
            cwd=workspace.path,
            subfolder=workspace.subfolder if command.in_subfolder else "",
        )
        async with self._starting[session.id]:
            await self._remove(session, command.name)
            if session.sandboxed:
                network = self.network_of(session)
                await self._sandboxes.confine(session, spec, network, command=command.name)
                spec.env |= {name: env[name] for name in ("TERM",) if name in env}
            folder.write_spec(spec)
            argv = [*prefix, *folder.sidecar_argv()]
            remains = command.name != SHELL
            try:
                await self._tmux.start(
                    pane, argv, guard_clipboard=session.sandboxed, remains=remains
                )
                deadline = time.monotonic() + _START_TIMEOUT_S
                while (
                    folder.is_running()
                    and folder.processes() is None
                    and time.monotonic() < deadline
                ):
                    await asyncio.sleep(_POLL_S)
            finally:
                was_never_taken = folder.withdraw_spec()
            if was_never_taken:
                raise ToolFailed("The command did not start in time. Run `shepherd doctor`.")

    async def _remove_abandoned(self, session: SessionRecord) -> None:
        """End the single commands whose server has died, since nothing times them out."""
        for name in self._names(session):
            is_single = name != SHELL and not name.startswith(SERVICE_PREFIX)
            if is_single and self._folder(session, name).path not in self._awaited:
                await self._remove(session, name)

    async def _remove(self, session: SessionRecord, name: str) -> None:
        if not (folder := self._folder(session, name)).path.is_dir():
            return
        folder.withdraw_spec()
        if name == SHELL:  # A shell ignores SIGTERM, and ends when its terminal closes.
            await self._tmux.kill(_pane_name(session, name))
        await processes.in_thread(lambda: _end(folder))
        await self._tmux.kill(_pane_name(session, name))
        await asyncio.to_thread(remove_tree, folder.path)

    def _names(self, session: SessionRecord) -> list[str]:
        return sorted(path.name for path in (self._home.runs / session.id).glob("commands/*"))

    def _folder(self, session: SessionRecord, name: str) -> RunFolder:
        """Without a name, this is the agent's folder."""
        own = self._home.runs / session.id
        return RunFolder(own / "commands" / name if name else own)


def _pane_name(session: SessionRecord, name: str) -> str:
    return f"{session.id}{SEPARATOR}{name}"


def _state(name: str, folder: RunFolder) -> CommandState:
    known, is_running = folder.processes(), folder.is_running()
    has_failed_or_exited = not (is_running or (folder.path / "stopped").exists())
    return CommandState(
        name=name,
        is_running=is_running,
        age_ms=now_ms() - known.child_started_at if known else 0,
        exit_code=_exit_code(folder) if has_failed_or_exited else None,
    )


def _exit_code(folder: RunFolder) -> int | None:
    """The sidecar records it in its spool. tmux does not always learn how a pane has ended."""
    with suppress(FileNotFoundError), folder.spool(1).open("rb") as file:
        for record in wire.read_records(file, MAX_BODY_BYTES):
            if record.kind == wire.Kind.EXIT:
                return msgspec.json.decode(record.body, type=wire.Exit).code
    return None


def _end(folder: RunFolder) -> None:
    """Send SIGTERM to all of a command's processes, and kill those that stay. This blocks."""
    if folder.sidecar_is_alive() and (known := folder.processes()):
        with suppress(psutil.Error):
            family = psutil.Process(known.sidecar_pid).children(recursive=True)
            process_tree.end_all(family, KILL_AFTER_S)
        process_tree.end(known.sidecar_pid, 1)
    process_tree.end_descendants(process_marks.mark_of(folder.path), KILL_AFTER_S)
