"""Agents on this machine, each in a pane of the private tmux."""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from shepherd.domain.background import CommandProcess
from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.errors import ToolFailed
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.observations import Screen, StatusReport
from shepherd.domain.responses import ExistingFile, SandboxProfile, ScreenText
from shepherd.domain.screen_text import plain_text, with_title
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import well_formed
from shepherd.domain.tokens import redact
from shepherd.home import Home
from shepherd.hosts import command_processes, existing_files
from shepherd.hosts.local_commands import SEPARATOR, LocalCommands
from shepherd.hosts.protocol import PollResult
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import StatusFile
from shepherd.providers.protocol import Provider
from shepherd.sandbox.bubblewrap import has_orphans
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sidecar.run_folder import KILL_AFTER_S, Processes, RunFolder
from shepherd.sidecar.wire import Record, read_records
from shepherd.system import process_marks, process_tree
from shepherd.system.files import write_private
from shepherd.system.folders import Folder
from shepherd.system.processes import run
from shepherd.system.terminal import Terminal
from shepherd.system.tmux import Tmux, target

_SEARCH_EVERY_S = 2


class _CachedScreen(NamedTuple):
    at_s: int
    title: str
    screen: Screen


class _EarlySidecar(NamedTuple):
    pane: asyncio.Task[None]
    promise: BinaryIO


class LocalHost:
    is_remote = False

    def __init__(self, home: Home, sandboxes: Sandboxes) -> None:
        self._home, self._sandboxes = home, sandboxes
        self._tmux = Tmux(home.path)
        self.workspace_commands = LocalCommands(home, sandboxes, self._tmux)
        self._early: dict[str, _EarlySidecar] = {}
        self._screen_cache: dict[str, _CachedScreen] = {}
        self._status_files: dict[str, StatusFile] = {}
        self._searched_at: dict[str, float] = {}

    async def check(self, profile: SandboxProfile, provider: Provider) -> None:
        self._tmux.executable()
        await self._sandboxes.check(profile, provider)

    def claude_config_dir(self, session: SessionRecord) -> Path | None:
        return self._sandboxes.config_dir(session) if session.sandboxed else None

    @asynccontextmanager
    async def preparing(self, session: SessionRecord) -> AsyncIterator[None]:
        """Start the sidecar now, so that it loads while the workspace is being checked out."""
        with self._folder(session).promise_spec() as promise:
            pane = asyncio.create_task(self._open_pane(session))
            self._early[session.id] = _EarlySidecar(pane, promise)
            try:
                yield
            finally:
                if self._early.pop(session.id, None):
                    with suppress(ToolFailed):
                        await pane

    async def start(self, session: SessionRecord, spec: LaunchSpec) -> None:
        folder = self._folder(session)
        if session.sandboxed:
            await self._sandboxes.confine(
                session, spec, self.workspace_commands.network_of(session)
            )
        mark = {process_marks.VARIABLE: process_marks.mark_of(folder.path)}
        if hooks := providers.of(session).hooks:
            hooks.prepare(spec, {} if session.sandboxed else mark)
        spec.env |= {"TERM": "tmux-256color", "COLORTERM": "truecolor"}
        spec.home = None if spec.ingress_url else str(self._home.path)
        folder.write_spec(spec)
        if early := self._early.pop(session.id, None):
            early.promise.close()
        try:
            await (early.pane if early else self._open_pane(session))
        except ToolFailed:
            if folder.withdraw_spec():  # Otherwise tmux started the sidecar despite the error.
                raise

    async def stop(self, session: SessionRecord) -> None:
        folder = self._folder(session)
        if folder.processes() is None:
            await self._tmux.kill(session.id)  # Its sidecar has not started anything yet.
        deadline = time.monotonic() + 3 * KILL_AFTER_S
        while folder.sidecar_is_alive():
            if time.monotonic() > deadline:
                raise ToolFailed(f"The agent of {session.name} does not end. Try again.")
            if processes := folder.processes():
                pid, shared = processes.sidecar_pid, await _shared_daemons(session)
                await asyncio.to_thread(process_tree.end, pid, KILL_AFTER_S + 3, shared)
            await asyncio.sleep(0.02)

    async def end_detached(self, session: SessionRecord) -> None:
        mark = process_marks.mark_of(self._folder(session).path)
        shared = await _shared_daemons(session)
        await asyncio.to_thread(process_tree.end_descendants, mark, KILL_AFTER_S, shared)

    async def clear(self, session: SessionRecord) -> str:
        folder = self._folder(session)
        text = ""
        if session.workspace:
            # An agent can outlive a sidecar that was killed; two must never share a workspace.
            left = folder.processes()
            if left and process_tree.started_near(left.child_pid, left.child_started_at):
                shared = await _shared_daemons(session)
                await asyncio.to_thread(process_tree.end, left.child_pid, KILL_AFTER_S, shared)
            if session.sandboxed:
                await self._sandboxes.kill_orphans()
            text = await self._capture(session, history_lines=100) or ""
            if text and folder.path.is_dir():
                with suppress(OSError):
                    write_private(folder.last_screen, text.encode())
            await self._tmux.kill(session.id)
        folder.clear()
        for cache in (self._screen_cache, self._status_files, self._searched_at):
            cache.pop(session.id, None)
        return text

    async def forget(self, session: SessionRecord) -> None:
        with suppress(ToolFailed):  # Polling removes the pane later.
            await self._tmux.kill(session.id)
        shutil.rmtree(self._folder(session).path, ignore_errors=True)

    def report(self, session: SessionRecord) -> StatusReport | None:
        if status_file := self._status_files.get(session.id):
            return status_file.read()
        if (hooks := providers.of(session).hooks) is None:
            return None
        processes = self._folder(session).processes()
        if processes is None or processes.probing:
            return None
        config = Folder(Path(processes.claude_config_dir), session.sandboxed)
        pids = self._agent_pids(session, processes)
        for status_file in hooks.status_files(config, pids, processes.child_started_at):
            if report := status_file.read():
                self._status_files[session.id] = status_file
                return report
        return None

    async def poll(
        self, sessions: Sequence[SessionRecord], with_screen: Collection[str]
    ) -> dict[str, PollResult]:
        panes = await self._tmux.panes() if any(s.workspace for s in sessions) else {}
        live = {name: pane for name, pane in panes.items() if not pane.dead}
        for name in panes.keys() - live.keys():
            # tmux created this pane after the start had been abandoned.
            if not (self._home.runs / name.partition(SEPARATOR)[0]).exists():
                await self._tmux.kill(name)
        wanted = [name for name in with_screen if name in live]
        # tmux records activity in whole seconds, so a capture from that same second may be stale.
        changed = [
            name
            for name in wanted
            if name not in self._screen_cache
            or self._screen_cache[name].at_s <= live[name].active_at_s
            or self._screen_cache[name].title != live[name].title
        ]
        now_s = int(time.time())
        for name in changed:
            self._screen_cache.pop(name, None)
        by_id = {session.id: session for session in sessions}
        for name, text in (await self._tmux.capture(changed)).items():
            session, title = by_id[name], live[name].title
            shown = with_title(text, title) if session.definition else text
            read = providers.of(session).read_screen(redact(shown.encode()).decode())
            self._screen_cache[name] = _CachedScreen(now_s, title, read)
            await asyncio.sleep(0)  # Let hooks be handled between screens.
        polls = {}
        for session in sessions:
            if pane := live.get(session.id):
                reading = self._screen_cache.get(session.id) if session.id in with_screen else None
                screen = reading.screen if reading else None
                if screen and screen.draft is not None and self._is_probing(session):
                    screen = None  # The probe's input box must not be taken for the agent's.
                polls[session.id] = PollResult(False, screen, pane.attached)
            else:
                polls[session.id] = PollResult(gone=self._has_ended(session))
        return polls

    async def poll_with_screen(self, session: SessionRecord) -> PollResult:
        return (await self.poll([session], [session.id]))[session.id]

    async def commands(self, session: SessionRecord) -> list[CommandProcess]:
        hooks = features.hooks_of(providers.of(session))
        return await command_processes.find(hooks, self._folder(session).processes())

    async def stop_command(self, session: SessionRecord, pid: int) -> None:
        hooks = features.hooks_of(providers.of(session))
        await command_processes.stop(hooks, self._folder(session).processes(), pid)

    async def read_file(self, session: SessionRecord, path: str) -> ExistingFile:
        folder, sandboxed = Path(session.own_workspace.path), session.sandboxed
        return await asyncio.to_thread(existing_files.read, path, folder, sandboxed=sandboxed)

    async def resolve_paths(self, session: SessionRecord, paths: list[str]) -> list[str]:
        if session.workspace is None and self._folder(session).processes() is None:
            raise ToolFailed(f"{session.name} may be running on another machine.")
        # JSON cannot carry a name that is not UTF-8 from a node.
        return await asyncio.to_thread(lambda: [well_formed(os.path.realpath(p)) for p in paths])

    def keep_screen(self, session: SessionRecord, text: str) -> None:
        """Set what `screen_text` shows while the session has no pane."""
        with suppress(OSError):
            write_private(self._folder(session).last_screen, text.encode())

    async def has_detached_processes(self, session: SessionRecord) -> bool:
        """Say whether the agent has left something running that would end with its sandbox."""
        processes = self._folder(session).processes() if session.sandboxed else None
        return bool(processes and await asyncio.to_thread(has_orphans, processes.sidecar_pid))

    def spooled_records(self, session: SessionRecord) -> Iterator[Record]:
        with (
            suppress(FileNotFoundError),
            self._folder(session).spool(session.run).open("rb") as file,
        ):
            yield from read_records(file, MAX_BODY_BYTES)

    async def screen_text(self, session: SessionRecord) -> ScreenText:
        pane, text = (await self._tmux.panes()).get(session.id), await self._capture(session)
        if pane and text is not None:
            return {"text": text, "cols": pane.cols, "rows": pane.rows}
        last = self._folder(session).last_screen
        return {
            "text": last.read_text("utf-8") if last.exists() else "",
            "cols": None,
            "rows": None,
        }

    async def paste(self, session: SessionRecord, text: str) -> None:
        await self._tmux.paste(session.id, text)

    async def press(self, session: SessionRecord, keys: Sequence[str]) -> None:
        await self._tmux.press(session.id, keys)

    async def share_image(self, session: SessionRecord, image: Path) -> str:
        return str(image)

    async def show_hint(self, session: SessionRecord, *, shown: bool) -> None:
        argv = self._tmux.argv(
            "set-option", "-t", target(session.id), "status", "on" if shown else "off"
        )
        await run(argv, cwd=self._home.path, env=self._tmux.environment(), timeout_s=5)

    async def open_terminal(
        self, session: SessionRecord, cols: int, rows: int, *, passive: bool
    ) -> Terminal:
        return self._tmux.attach(session.id, cols, rows, passive=passive)

    def _folder(self, session: SessionRecord) -> RunFolder:
        return RunFolder(self._home.runs / session.id)

    async def _open_pane(self, session: SessionRecord) -> None:
        argv = self._folder(session).sidecar_argv()
        await self._tmux.start(session.id, argv, guard_clipboard=session.sandboxed)

    def _is_probing(self, session: SessionRecord) -> bool:
        if session.id in self._status_files:  # A status file is cached only once the probe is over.
            return False
        processes = self._folder(session).processes()
        return processes is not None and processes.probing

    def _has_ended(self, session: SessionRecord) -> bool:
        """Say whether a session with no live pane has ended, going by its sidecar's lock.

        The lock is reliable even when tmux is not.
        """
        folder = self._folder(session)
        ran_here = session.workspace is not None or folder.processes() is not None
        return ran_here and not folder.sidecar_is_alive()

    def _agent_pids(self, session: SessionRecord, processes: Processes) -> Iterator[int]:
        yield processes.child_pid
        # The CLI may be a script that runs the real one as its child.
        now = time.monotonic()
        if now - self._searched_at.setdefault(session.id, now) >= _SEARCH_EVERY_S:
            self._searched_at[session.id] = now
            with suppress(psutil.Error):
                for child in psutil.Process(processes.child_pid).children(recursive=True):
                    yield child.pid

    async def _capture(self, session: SessionRecord, history_lines: int = 0) -> str | None:
        screens = await self._tmux.capture([session.id], history_lines=history_lines)
        if session.id not in screens:
            return None
        return redact(plain_text(screens[session.id]).encode()).decode()


async def _shared_daemons(session: SessionRecord) -> set[int]:
    """Return the daemons that other agents may share, which must not be ended.

    A sandboxed agent has its own daemon. So does an agent on a node, whose record has no config
    folder.
    """
    hooks = providers.of(session).hooks
    if session.sandboxed or session.claude_config_dir is None or hooks is None:
        return set()
    return await hooks.shared_daemons(Path(session.claude_config_dir))
