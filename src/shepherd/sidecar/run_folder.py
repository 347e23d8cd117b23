"""The folder through which a sidecar is started, found and read after its death."""

import fcntl
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from shepherd.domain.launch import LaunchSpec, SandboxSpec
from shepherd.domain.tokens import token_hash
from shepherd.system.files import is_locked, write_private

KILL_AFTER_S = 5  # How long an agent that is told to end may take.


def proxy_login(session_token: str) -> tuple[str, str]:
    """Return the name and password with which a `standard` agent uses its sidecar's web proxy."""
    return "agent", token_hash(f"proxy {session_token}")[:32]


class Processes(Struct, kw_only=True):
    sidecar_pid: int
    child_pid: int  # The set-up command, then the hook probe, and then the agent.
    child_started_at: int
    claude_config_dir: str
    probing: bool = False  # The child is the hook probe, whose status is not the agent's.


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock_file = path / "sidecar.lock"
        self.last_screen = path / "screen.txt"
        self.images = path / "images"
        self.relay = path / "relay.py"
        self._spec = path / "launch.json"
        self._spec_lock = path / "launch.lock"
        self._processes = path / "processes.json"
        self._allowlist = path / "allowlist.json"

    def spool(self, run: int) -> Path:
        return self.path / f"spool-{run}"

    def sidecar_is_alive(self) -> bool:
        return is_locked(self.lock_file)

    def is_running(self) -> bool:
        """Say whether a sidecar runs, or one that was started has yet to take its spec."""
        return self._spec.exists() or self.sidecar_is_alive()

    def promise_spec(self) -> BinaryIO:
        """Make a sidecar wait for its spec until the result is closed, or this process has died."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = self._spec_lock.open("wb")
        fcntl.flock(file, fcntl.LOCK_EX)
        return file

    def write_spec(self, spec: LaunchSpec) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.clear()
        self.last_screen.unlink(missing_ok=True)
        # Not msgspec: an environment may hold bytes that are not UTF-8.
        write_private(self._spec, json.dumps(spec, default=msgspec.structs.asdict).encode())

    def take_spec(self) -> LaunchSpec:
        """Read the spec and delete it, since it holds secrets."""
        with suppress(FileNotFoundError), self._spec_lock.open("rb") as promise:
            fcntl.flock(promise, fcntl.LOCK_SH)
        fields = json.loads(self._spec.read_bytes())
        self._spec.unlink()
        sandbox = fields.pop("sandbox")
        return LaunchSpec(**fields, sandbox=SandboxSpec(**sandbox) if sandbox else None)

    def withdraw_spec(self) -> bool:
        """Make a sidecar that starts late end at once. Return False if one has taken the spec."""
        try:
            self._spec.unlink()
        except FileNotFoundError:
            return False
        return True

    def write_processes(self, processes: Processes) -> None:
        write_private(self._processes, msgspec.json.encode(processes))

    def processes(self) -> Processes | None:
        try:
            return msgspec.json.decode(self._processes.read_bytes(), type=Processes)
        except (OSError, msgspec.DecodeError):
            return None

    def write_allowlist(self, hosts: list[str]) -> None:
        """Change the allowlist of a sidecar that has no link."""
        write_private(self._allowlist, msgspec.json.encode(hosts))

    def allowlist(self) -> list[str] | None:
        try:
            return msgspec.json.decode(self._allowlist.read_bytes(), type=list[str])
        except (OSError, msgspec.DecodeError):
            return None

    def clear(self) -> None:
        """Remove what an ended run leaves, but for its last screen."""
        for path in (self._spec, self._processes, *self.path.glob("spool-*")):
            path.unlink(missing_ok=True)

    def sidecar_argv(self) -> list[str]:
        """Return the command that runs the spec. With `-P`, no file of a repo is imported."""
        return [sys.executable, "-P", "-m", "shepherd.sidecar", str(self.path)]
