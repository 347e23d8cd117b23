"""Runs the set-up command and then the agent, and records how they ended."""

import asyncio
import concurrent.futures.thread  # noqa: F401 - Imported now: an upgrade replaces files later.
import encodings.idna  # noqa: F401
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.claude.files import config_dir
from shepherd.claude.overlay import TOKEN_VARIABLE
from shepherd.domain.text import visible
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.link import Link
from shepherd.sidecar.listener import Listener
from shepherd.sidecar.run_folder import SIDECAR_URL, LaunchSpec, Processes, RunFolder
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Exit, Kind
from shepherd.tools.clock import now_ms
from shepherd.tools.files import take_lock

KILL_AFTER_S = 5
_FLUSH_S = 2


def main() -> None:
    folder = RunFolder(Path(sys.argv[1]))
    if take_lock(folder.lock_file) is None:
        sys.exit("This session's agent is already running.")
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # The screen is the agent's.
    code = loop.run_until_complete(Runner(folder, folder.take_spec()).run())
    os._exit(code)  # Open connections and their tasks end with the process.


class Runner:
    def __init__(self, folder: RunFolder, spec: LaunchSpec) -> None:
        self._folder, self._spec = folder, spec
        self._spool = Spool(folder.spool(spec.run))
        self._child: asyncio.subprocess.Process | None = None
        self._cut_off = False

    async def run(self) -> int:
        """Return the exit code as a shell would give it."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGHUP, signal.SIGTERM):
            loop.add_signal_handler(number, self._pass_on, number)
        for number in (signal.SIGINT, signal.SIGQUIT):  # The terminal sends these to the child too.
            loop.add_signal_handler(number, lambda: None)
        holds = Holds(self._spool)
        link = Link(self._spec, self._spool, holds)
        url = await Listener(self._spec, self._spool, holds).start()
        self._tasks = [asyncio.create_task(link.keep_up()), asyncio.create_task(link.tend())]

        try:
            ending = await self._set_up() or await self._run_agent(url)
        except OSError as error:
            ending = Exit(127, message=f"Could not start the agent: {error}. Fix that and resume.")
        ending.cut_off = self._cut_off
        if ending.message:
            with suppress(OSError):
                print(f"\nshepherd: {ending.message}", file=sys.stderr, flush=True)
        self._spool.append(Kind.EXIT, msgspec.json.encode(ending))
        if link.ingress_url():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._spool.empty.wait(), _FLUSH_S)
        await self._spool.sync()
        return ending.code or 0

    async def _set_up(self) -> Exit | None:
        """Run the repo's set-up command. Return an ending if the agent is not to start."""
        if not self._spec.setup:
            return None
        print(f"shepherd: running the set-up command: {visible(self._spec.setup)}", flush=True)
        code = await self._wait_for(["/bin/sh", "-c", self._spec.setup], {}, None)
        if self._cut_off:
            return Exit(code)
        self._spool.append(Kind.SETUP_END)
        if code == 0:
            return None
        return Exit(
            code,
            message=f"The set-up command failed with exit code {code}. `shepherd screen` shows "
            "its output, and `shepherd resume` starts the agent without it.",
        )

    async def _run_agent(self, url: str) -> Exit:
        spec = self._spec
        argv = [spec.executable]
        if spec.overlay:
            argv += ["--settings", spec.overlay.replace(SIDECAR_URL, url)]
        token = {TOKEN_VARIABLE: spec.token} if spec.hooks_need_token else {}
        return Exit(await self._wait_for([*argv, *spec.args], token, spec.stdin))

    async def _wait_for(self, argv: list[str], more_env: dict[str, str], stdin: str | None) -> int:
        env = self._spec.env | more_env | {"PWD": self._spec.cwd}
        started_at = now_ms()
        self._child = child = await asyncio.create_subprocess_exec(
            *argv, env=env, cwd=self._spec.cwd, stdin=None if stdin is None else subprocess.PIPE
        )
        if self._cut_off:
            self._pass_on(signal.SIGTERM)
        with suppress(OSError):  # A full disk must not stop the agent.
            self._folder.write_processes(
                Processes(
                    sidecar_pid=os.getpid(),
                    child_pid=child.pid,
                    child_started_at=started_at,
                    claude_config_dir=str(config_dir(env)),
                )
            )
        await child.communicate(None if stdin is None else stdin.encode())
        code = await child.wait()
        return code if code >= 0 else 128 - code

    def _pass_on(self, number: int) -> None:
        self._cut_off = True
        self._signal(number)
        asyncio.get_running_loop().call_later(KILL_AFTER_S, self._signal, signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self._child and self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._child.pid, number)
