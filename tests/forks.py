"""Runs `shepherd ARGS` as a fork of a process that has made the imports, which take a second.

Each fork has its own session, environment and files, and signals reach it like any process.
"""

import atexit
import ctypes
import functools
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

_ROOM = "ROOM_FOR_AN_ENVIRONMENT"
_starting = threading.Lock()


def can_stand_in(env, lang):
    """Say whether Python would start the same way in this environment."""
    return env.get("LANG") == lang and not any(name.startswith(("PYTHON", "LC_")) for name in env)


class Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, args, *, env, cwd, stdin, stdout, stderr):
        self.args, self.returncode = [str(arg) for arg in args], None
        self._line, theirs = socket.socketpair()
        with _starting, theirs:
            files = [file.fileno() for file in (stdin, stdout, stderr, theirs)]
            socket.send_fds(_parent(env["LANG"]), [b"."], files)
        order = {"args": self.args, "env": env, "cwd": str(cwd)}
        self._line.sendall(json.dumps(order, default=str).encode() + b"\n")
        self.pid = self._read_number()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            self._line.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _read_number(self):
        return int(self._line.recv(12, socket.MSG_WAITALL))


@functools.cache
def _parent(lang):
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            env={"LANG": lang, _ROOM: "." * 32_000},
            stdin=theirs,
            start_new_session=True,
        )
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def _import_everything():
    import asyncio

    import httpx
    import rich.table  # noqa: F401
    import typer  # noqa: F401

    import shepherd.server.app

    # FastAPI sets its routes up when it first looks for one.
    create_app = shepherd.server.app.create_app = functools.cache(shepherd.server.app.create_app)
    transport = httpx.ASGITransport(create_app())
    asyncio.run(httpx.AsyncClient(transport=transport).get("http://none/api/none"))
    asyncio.set_event_loop_policy(None)

    import shepherd.server.main
    import shepherd.server.wiring

    httpx.HTTPTransport(verify=False).close()


def _fork_on_request():
    """Return only in a fork, with its order. A process between the two reports how it ends."""
    control = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, _collect)  # Ignored, their time would not count as the tests'.
    while files := socket.recv_fds(control, 1, 4)[1]:
        if os.fork() == 0:
            break
        for file in files:
            os.close(file)
    else:
        os._exit(0)
    control.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, file in enumerate(files[:3]):
        os.dup2(file, number)
        os.close(file)
    with socket.socket(fileno=files[3]) as line, line.makefile("rb") as orders:
        order = json.loads(orders.readline())
        if (pid := os.fork()) == 0:
            os.setsid()
            return order
        with suppress(OSError):
            line.sendall(b"%12d" % pid)
            line.sendall(b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)


def _collect(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _take_on(env):
    """Also write it where other processes read it: tests find strays, and secrets, by that."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    room, size = getenv(_ROOM.encode()), len(os.environ[_ROOM])
    os.environ.clear()
    os.environ.update(env)
    block = os.fsencode("".join(f"\0{name}={value}" for name, value in env.items()))
    ctypes.memmove(room, block[: size - 2].ljust(size, b"\0"), size)


if __name__ == "__main__":
    gc.disable()
    _import_everything()
    gc.freeze()
    order = _fork_on_request()
    gc.enable()
    _take_on(order["env"])
    os.chdir(order["cwd"])
    sys.stdin, sys.stdout = (open(n, mode, closefd=False) for n, mode in enumerate("rw"))  # noqa: SIM115
    sys.argv[1:] = order["args"]
    runpy.run_module("shepherd", run_name="__main__", alter_sys=True)
