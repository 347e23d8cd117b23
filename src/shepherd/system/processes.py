"""Runs a subprocess to completion, with a timeout."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from shepherd.domain.errors import ToolFailed

# uvloop starts children with fork(), which copies the server and stalls the loop; `subprocess`
# uses vfork(). The pool is our own so that long git commands leave threads for everything else.
_THREADS = ThreadPoolExecutor(64, thread_name_prefix="run")
_MAX_STDERR_BYTES = 500
_Result = TypeVar("_Result")


class Finished(NamedTuple):
    code: int
    stdout: bytes
    stderr: str


async def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    timeout_s: float,
    cwd: Path | None = None,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
) -> Finished:
    """Run a program, and raise ToolFailed if it cannot be started or times out.

    If the caller is cancelled, the program's whole process group is terminated first.
    """
    cancelled = threading.Event()

    def run_here() -> Finished:
        pipe = subprocess.PIPE
        with ExitStack() as stack:
            # If stdout is too large for memory, stderr may be too.
            stderr_file = stack.enter_context(tempfile.TemporaryFile()) if stdout else None
            try:
                process = subprocess.Popen(
                    argv,
                    env=env,
                    cwd=cwd,
                    stdin=pipe if isinstance(stdin, bytes) else stdin,
                    stdout=stdout or pipe,
                    stderr=stderr_file or pipe,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                message = f"Could not start {argv[0]}: {error}. Run `shepherd doctor`."
                raise ToolFailed(message) from None
            stack.enter_context(process)
            started.append(process)
            try:
                if cancelled.is_set():
                    _terminate(process)
                given = stdin if isinstance(stdin, bytes) else None
                output, stderr = process.communicate(given, timeout_s)
            except subprocess.TimeoutExpired:
                _terminate(process)
                raise ToolFailed(
                    f"{Path(argv[0]).name} did not answer within {timeout_s:g} s. Try again."
                ) from None
            if stderr_file:
                stderr_file.seek(max(stderr_file.seek(0, os.SEEK_END) - _MAX_STDERR_BYTES, 0))
                stderr = stderr_file.read(_MAX_STDERR_BYTES)
        return Finished(process.returncode, output or b"", stderr.decode(errors="replace").strip())

    started: list[subprocess.Popen[bytes]] = []
    try:
        return await in_thread(run_here)
    except asyncio.CancelledError:
        cancelled.set()  # The thread may not have started the program yet.
        if started and started[0].returncode is None:
            await in_thread(lambda: _terminate(started[0]))
        raise


async def in_thread(work: Callable[[], _Result]) -> _Result:
    """Run a function that blocks on subprocesses, in this module's thread pool."""
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


def _terminate(process: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):  # SIGKILL alone leaves git's lock files behind.
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(1)
            return
