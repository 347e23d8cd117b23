"""Finds and stops an agent's background commands in the process table.

Only the agent's own descendants are searched, so a sandboxed agent cannot target another process.
On Linux this reads `/proc`, because psutil sees neither the files nor the ports of a sandbox.
"""

import asyncio
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from shepherd.domain.background import CommandProcess
from shepherd.domain.step import MAX_COMMANDS
from shepherd.domain.tokens import redact
from shepherd.providers.hook_parts import Hooks
from shepherd.sidecar.run_folder import Processes
from shepherd.system import process_tree

_KILL_AFTER_S = 5
_TCP_LISTEN = "0A"
_GONE = (psutil.Error, OSError)


async def find(hooks: Hooks, agent: Processes | None) -> list[CommandProcess]:
    return [found for found, _ in await asyncio.to_thread(_commands, hooks, agent)]


async def stop(hooks: Hooks, agent: Processes | None, shell_pid: int) -> None:
    """Send SIGTERM to a command and its descendants, and SIGKILL after a few seconds."""
    for found, family in await asyncio.to_thread(_commands, hooks, agent):
        if found.pid == shell_pid:
            await asyncio.to_thread(process_tree.end_all, family, _KILL_AFTER_S)


def _commands(
    hooks: Hooks, agent: Processes | None
) -> list[tuple[CommandProcess, list[psutil.Process]]]:
    if agent is None or not process_tree.started_near(agent.child_pid, agent.child_started_at):
        return []
    sessions: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    leaders = []
    with suppress(psutil.Error):
        for process in psutil.Process(agent.child_pid).children(recursive=True):  # Parents first.
            with suppress(OSError):
                sessions[session_id := os.getsid(process.pid)].append(process)
                leaders += [process] if session_id == process.pid else []
    found: list[tuple[CommandProcess, list[psutil.Process]]] = []
    taken: set[psutil.Process] = set()
    for shell in leaders:
        if shell in taken or len(found) >= MAX_COMMANDS:
            continue
        with suppress(*_GONE):
            output_path, output_bytes = _output(shell)
            script = redact(os.fsencode("".join(shell.cmdline()[-1:])))
            task_id, command = hooks.read_command(output_path, script.decode(errors="replace"))
            if task_id or command:
                family = list({*sessions[shell.pid], *shell.children(recursive=True)})
                taken.update(family)
                described = CommandProcess(
                    pid=shell.pid,
                    task_id=task_id,
                    command=command,
                    listens=_listens(shell, family),
                    output_bytes=output_bytes,
                    cpu_s=sum(_cpu_times(family)),
                )
                found.append((described, family))
    return found


def _cpu_times(family: list[psutil.Process]) -> Iterator[float]:
    for process in family:
        with suppress(psutil.Error):
            used = process.cpu_times()
            yield used.user + used.system + used.children_user + used.children_system


if sys.platform == "linux":

    def _output(shell: psutil.Process) -> tuple[str, int]:
        descriptor = Path(f"/proc/{shell.pid}/fd/1")
        return str(descriptor.readlink()), descriptor.stat().st_size

    def _listens(shell: psutil.Process, family: list[psutil.Process]) -> bool:
        listening = set()
        for table in Path(f"/proc/{shell.pid}/net").glob("tcp*"):
            rows = map(str.split, table.read_text("ascii").splitlines())
            listening |= {f"socket:[{row[9]}]" for row in rows if row[3] == _TCP_LISTEN}
        return any(target in listening for process in family for target in _open_files(process))

    def _open_files(process: psutil.Process) -> Iterator[str]:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    yield str(descriptor.readlink())

else:

    def _output(shell: psutil.Process) -> tuple[str, int]:
        path = next((file.path for file in shell.open_files() if file.fd == 1), "")
        return path, Path(path).stat().st_size if path else 0

    def _listens(shell: psutil.Process, family: list[psutil.Process]) -> bool:
        for process in family:
            with suppress(psutil.Error):
                if any(c.status == psutil.CONN_LISTEN for c in process.net_connections("tcp")):
                    return True
        return False
