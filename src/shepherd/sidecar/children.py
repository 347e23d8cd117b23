"""Starts the set-up command or the agent, directly or inside its sandbox."""

import asyncio
import fcntl
import json
import os
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from shepherd.domain.launch import LaunchSpec, SandboxSpec, placeholder_key
from shepherd.sidecar.run_folder import proxy_login
from shepherd.system import proxies

if TYPE_CHECKING:  # The server needs only BOOTSTRAP.
    from shepherd.sidecar.listener import Listener

BOOTSTRAP = Path(__file__).with_name("bootstrap.py")
_FIRST_FREE_FD = 10  # The shell on the way in uses those below.


class Child(NamedTuple):
    process: asyncio.subprocess.Process
    pid: int  # Of the program itself. For a sandbox, ``process`` is bubblewrap.

    def signal(self, number: int) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def exit_code(returncode: int) -> int:
    """Return the code as a shell would give it."""
    return returncode if returncode >= 0 else 128 - returncode


class Stdio(TypedDict, total=False):
    """What is left out is the terminal."""

    stdin: int
    stdout: int
    stderr: int
    start_new_session: bool


# Given the sidecar's address as the child will reach it, returns an argv and an environment.
Command = Callable[[str], tuple[list[str], dict[str, str]]]


async def start(
    spec: LaunchSpec, listener: "Listener", command: Command, cwd: Path, stdio: Stdio
) -> Child:
    if spec.sandbox:
        return await _start_sandboxed(spec, spec.sandbox, listener, command, cwd, stdio)
    argv, env = command(await listener.serve(socket.create_server(("127.0.0.1", 0))))
    if spec.subfolder:  # The agent may have deleted it, and its conversation belongs there.
        cwd.mkdir(parents=True, exist_ok=True)
    env = env | {"PWD": str(cwd)}
    process = await asyncio.create_subprocess_exec(*argv, env=env, cwd=cwd, **stdio)
    return Child(process, process.pid)


async def _start_sandboxed(
    spec: LaunchSpec,
    sandbox: SandboxSpec,
    listener: "Listener",
    command: Command,
    cwd: Path,
    stdio: Stdio,
) -> Child:
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    passed = fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_FD)
    theirs.close()
    bootstrap = [os.path.realpath(sys.executable), "-I", "-S", str(BOOTSTRAP), str(passed)]
    try:
        process = await asyncio.create_subprocess_exec(
            *sandbox.command, *bootstrap, env=sandbox.command_env, pass_fds=[passed], **stdio
        )
    finally:
        os.close(passed)
    with ours:
        plan = {
            "ports": [*sandbox.forwarded_ports, 0],
            "files": sandbox.files,
            "seeds": sandbox.seeds,
            "links": sandbox.links,
            "maxProcesses": sandbox.max_processes,
        }
        try:
            await asyncio.to_thread(ours.sendall, json.dumps(plan).encode() + b"\n")
            pid, (*forwarded, own) = await asyncio.to_thread(_receive_listeners, ours)
        except (OSError, ValueError):  # The sandbox has printed its own error.
            return Child(process, process.pid)
        for port in forwarded:
            await listener.forward(port)
        url = await listener.serve(own)
        argv, env = command(url)
        added = _proxy_variables(spec, sandbox, url)
        if env.get("NO_PROXY") == "*":  # It is to use no proxy at all.
            added = {name: value for name, value in added.items() if name not in proxies.VARIABLES}
        env = env | {"PWD": str(cwd)} | added
        order = {"argv": argv, "env": env, "cwd": str(cwd)}
        await asyncio.to_thread(ours.sendall, json.dumps(order).encode() + b"\n")
    return Child(process, pid)


def _receive_listeners(control: socket.socket) -> tuple[int, list[socket.socket]]:
    """Return the sender's pid as this side numbers it, and its sockets. ValueError if it died."""
    _, extras, _, _ = control.recvmsg(1, 4_096, socket.MSG_CMSG_CLOEXEC)
    by_kind = {kind: data for _, kind, data in extras}
    if socket.SCM_RIGHTS not in by_kind:
        raise ValueError("no sockets came")
    (pid,) = struct.unpack_from("i", by_kind[socket.SCM_CREDENTIALS])
    fds = struct.iter_unpack("i", by_kind[socket.SCM_RIGHTS])
    return pid, [socket.socket(fileno=fd) for (fd,) in fds]


def _proxy_variables(spec: LaunchSpec, sandbox: SandboxSpec, url: str) -> dict[str, str]:
    env = {sandbox.model_key_variable: placeholder_key(spec.token)}
    if sandbox.model_url_variable:
        env[sandbox.model_url_variable] = url
    if sandbox.allowed_hosts is not None:
        address, exempt = url, "127.0.0.1,localhost,::1"
    elif proxies.is_set(sandbox.proxy_variables):
        address = url.replace("://", f"://{':'.join(proxy_login(spec.token))}@", 1)
        exempt = proxies.exempting_loopback(sandbox.proxy_variables)["NO_PROXY"]
    else:
        return env
    proxy = dict.fromkeys(proxies.FOR_CLAUDE, address) | dict.fromkeys(proxies.EXEMPTIONS, exempt)
    return env | proxy | {"NODE_USE_ENV_PROXY": "1"}
