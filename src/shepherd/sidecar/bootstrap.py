"""The first program inside a sandbox: `bootstrap.py FD`. It becomes the agent.

It binds loopback ports in the sandbox's own network, and passes them out to the sidecar over the
socket FD. The command and its environment come back the same way, so no argv holds them. It also
writes the private home's files: outside, a link that the agent had planted would be followed.
It is run as a script, and imports nothing of Shepherd's.
"""

import json
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path


def prepare(files: dict[str, str], seeds: dict[str, str], links: dict[str, str]) -> None:
    """``seeds`` are written only once. What the agent has put in the way harms only itself."""
    for name, text in (files | {n: t for n, t in seeds.items() if not os.path.lexists(n)}).items():
        with suppress(OSError):
            Path(name).unlink(missing_ok=True)
            Path(name).write_text(text, "utf-8")
    for name, target in links.items():
        with suppress(OSError):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).symlink_to(target)


def main() -> None:
    with socket.socket(fileno=int(sys.argv[1])) as control, control.makefile("rb") as orders:
        plan = json.loads(orders.readline())
        listeners = []
        for port in plan["ports"]:
            # A session's sandboxes share a network, and any of their sidecars can forward a port.
            with suppress(OSError):
                listeners.append(socket.create_server(("127.0.0.1", port), reuse_port=port != 0))
        socket.send_fds(control, [b"."], [listener.fileno() for listener in listeners])
        prepare(plan["files"], plan["seeds"], plan["links"])
        command = json.loads(orders.readline())
    # Since Linux 5.14 this counts within the sandbox's own user namespace.
    if tuple(map(int, os.uname().release.replace("-", ".").split(".")[:2])) >= (5, 14):
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NPROC, (plan["maxProcesses"],) * 2)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        cwd = Path(command.get("cwd", "."))  # The sidecar of an earlier release sends none.
        cwd.mkdir(parents=True, exist_ok=True)
        os.chdir(cwd)
        os.execve(command["argv"][0], command["argv"], command["env"])
    except OSError as error:
        sys.exit(f"{error}. If it needs other files, add them to SHEPHERD_SANDBOX_MOUNTS.")


if __name__ == "__main__":
    main()
