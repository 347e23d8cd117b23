"""Conversations that Claude Code has moved to its daemon, as it does when Left is pressed.

One daemon serves everyone who shares a config folder, and it is a child of whichever `claude` first
needed it. A session's own job may therefore be outside the session's process tree, and other
sessions' jobs may be inside it.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from shepherd.providers.claude import files
from shepherd.providers.programs import ProgramFinder
from shepherd.system import process_tree, processes

_STOP_TIMEOUT_S = 20
_EXIT_TIMEOUT_S = 5


class _Job(NamedTuple):
    id: str
    conversation: str
    pid: int
    daemon_pid: int


async def daemons_in_use(config: Path) -> set[int]:
    """Return the PIDs of the daemons that are running a job. They must outlive any one session."""
    return {job.daemon_pid for job in await asyncio.to_thread(_running, config)}


async def stop(
    finder: ProgramFinder, env: Mapping[str, str], job_id: str | None, conversation_id: str | None
) -> None:
    """End the job with this id, and any that runs this conversation. Raises ToolFailed."""
    for job in await asyncio.to_thread(_running, files.config_dir(env)):
        if job.id == job_id or job.conversation == conversation_id:
            # The daemon would restart a job that was only killed.
            argv = [(await finder.find(env)).path, "stop", job.id]
            await processes.run(argv, env=env, cwd=Path("/"), timeout_s=_STOP_TIMEOUT_S)
            await asyncio.to_thread(process_tree.end, job.pid, _EXIT_TIMEOUT_S)


def _running(config: Path) -> list[_Job]:
    jobs = []
    for path in config.glob("sessions/*.json"):
        status = files.read_object(files.Folder(path.parent), path.name)
        if isinstance(job_id := status.get("jobId"), str) and path.stem.isdecimal():
            with suppress(psutil.Error):  # A killed job leaves its status file behind.
                pid, conversation = int(path.stem), str(status.get("sessionId"))
                daemons = filter(_is_daemon, psutil.Process(pid).parents())
                jobs += [_Job(job_id, conversation, pid, daemon.pid) for daemon in daemons][:1]
    return jobs


def _is_daemon(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.cmdline()[1:3] == ["daemon", "run"]
    return False
