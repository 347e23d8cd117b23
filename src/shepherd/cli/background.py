"""Starts and stops the server in the background: through its service, if it has one."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.tokens import is_generated
from shepherd.home import Address, Home
from shepherd.system import process_marks, service_managers
from shepherd.system.files import is_locked, write_private

MAX_OUTPUT_BYTES = 1_000_000
_OUTPUT = "server.out"
_VARIABLES = "service-env.json"  # Not in the service's file, which others may read.
_ERROR_PREFIX = "shepherd: "
_START_TIMEOUT_S = 60
_STOP_TIMEOUT_S = 15


class Launch(NamedTuple):
    flags: list[str]
    env: dict[str, str]


def current_launch(home: Home) -> Launch | None:
    """Return what starts the running server again as it is, with its port and its model key."""
    import psutil

    if address := home.address():
        with suppress(psutil.Error):
            process = psutil.Process(address.pid)
            argv = process.cmdline()
            flags = argv[argv.index("serve") + 1 :] if "serve" in argv else []
            return Launch(flags, process.environ())
    return None


def start_server(home: Home, launch: Launch | None = None, *, quietly: bool = False) -> Address:
    """If several commands start a server at once, one succeeds and the others use it."""
    refuse_in_agent(home)
    process_marks.drop()  # The server and its agents must not end with a session that started it.
    home.create()
    output = _rotated_output(home)
    offset = output.stat().st_size

    def errors() -> str:
        with output.open("rb") as file:
            file.seek(offset)
            return file.read().decode(errors="replace").strip()

    server = None
    if has_service(home):
        try:
            service_of(home).start()
        except ToolFailed as error:  # A server started here would have other variables.
            raise ToolFailed(
                f"The server's service did not start. {error} Run `shepherd service install` "
                "again, or `shepherd service uninstall`."
            ) from None
    else:
        server = _spawn(home, launch or Launch(["--on-demand"], dict(os.environ)), output)
    deadline = time.monotonic() + _START_TIMEOUT_S
    while (address := home.address()) is None:
        has_failed = server.poll() is not None if server else _ERROR_PREFIX in errors()
        # A running server whose lock file was removed makes it again within seconds.
        if has_failed and not (is_locked(home.lock_file) or is_locked(home.path)):
            raise ToolFailed(f"The server did not start. {errors().removeprefix(_ERROR_PREFIX)}")
        if time.monotonic() > deadline:
            raise ToolFailed(f"The server has not started in time. Look in {home.log_file}.")
        time.sleep(0.03)
    if server and server.pid != address.pid:  # If it is slow, it could undo a `shepherd stop`.
        server.kill()
        server.wait()
    elif not quietly:
        print(f"Started the server at {address.url}. `shepherd stop` ends it.", file=sys.stderr)
    return address


def stop_server(home: Home) -> bool:
    """Stop the server, and return whether one was running. Killing it loses no data."""
    was_running = home.address() is not None
    if has_service(home):  # Its manager would take a kill for a crash, and start it again.
        with suppress(ToolFailed):
            service_of(home).stop()
    address = home.address()
    if address is None:
        return was_running
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(address.pid, number)
            os.kill(address.pid, signal.SIGCONT)
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while time.monotonic() < deadline:
            if not is_locked(home.lock_file):
                return True
            time.sleep(0.03)
    raise ToolFailed(f"The server (process {address.pid}) does not end. Check that process.")


def refuse_in_agent(home: Home) -> None:
    """The server would take the agent's token for the operator's, and lock its user out."""
    token = os.environ.get("SHEPHERD_TOKEN", "")
    if "CLAUDECODE" in os.environ and is_generated(token) and token != home.stored_token():
        raise ToolFailed("The server is not running. Start it from a terminal, not from an agent.")


def service_of(home: Home) -> service_managers.ServiceManager:
    usual = home.path == user_state_path("shepherd").resolve()
    suffix = "" if usual else f"-{hashlib.sha256(bytes(home.path)).hexdigest()[:8]}"
    return service_managers.for_this_system(f"shepherd{suffix}")


def has_service(home: Home) -> bool:
    return (home.path / _VARIABLES).exists()


def keep_variables(home: Home, variables: dict[str, str]) -> None:
    """A service gets nothing of a shell's environment, such as PATH and the model's key."""
    write_private(home.path / _VARIABLES, json.dumps(variables, indent=2).encode(), durable=True)


def remove_variables(home: Home) -> None:
    (home.path / _VARIABLES).unlink(missing_ok=True)


def enter_service(home: Home) -> None:
    """Load the saved variables, and send errors to the file that a waiting command reads."""
    home.create()
    with _rotated_output(home).open("ab") as file:
        os.dup2(file.fileno(), 2)
    try:
        with suppress(FileNotFoundError):
            os.environ.update(json.loads((home.path / _VARIABLES).read_bytes()))
    except (ValueError, TypeError):
        raise ToolFailed(
            f"{home.path / _VARIABLES} is damaged. Run `shepherd service install` again."
        ) from None
    os.environ["SHEPHERD_HOME"] = str(home.path)


def _rotated_output(home: Home) -> Path:
    """This file holds only start-up errors. A running server writes to its log."""
    output = home.path / _OUTPUT
    with suppress(FileNotFoundError):
        if output.stat().st_size > MAX_OUTPUT_BYTES:
            output.replace(home.path / f"{_OUTPUT}.1")
    output.touch(0o600)
    return output


def _spawn(home: Home, launch: Launch, output: Path) -> subprocess.Popen[bytes]:
    with output.open("ab") as file:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shepherd", "serve", *launch.flags],
            env=launch.env | {"SHEPHERD_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=file,
            start_new_session=True,
        )
