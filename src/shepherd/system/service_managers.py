"""Manages a systemd or launchd user service, which starts at login and restarts after a crash."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from shepherd.domain.errors import BadInput, ToolFailed

_TIMEOUT_S = 60


class ServiceManager(Protocol):
    file: Path

    def definition(self, argv: Sequence[str], env: Mapping[str, str]) -> str:
        """Return the text of ``file``. Stopping the service must leave its children running."""

    def check(self) -> None:
        """Raise ToolFailed unless the service manager is reachable."""

    def enable(self) -> None: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def remove(self) -> None: ...

    def advice(self) -> str | None:
        """Return what the user must still do for the service to survive a logout, if anything."""


def for_this_system(name: str) -> ServiceManager:
    return Launchd(name) if sys.platform == "darwin" else Systemd(name)


class Systemd:
    def __init__(self, name: str) -> None:
        self._unit = f"{name}.service"
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = config / "systemd/user" / self._unit

    def definition(self, argv: Sequence[str], env: Mapping[str, str]) -> str:
        program, *arguments = map(_quoted, argv)
        command = " ".join([program, *(word.replace("$", "$$") for word in arguments)])
        variables = "".join(f"Environment={_quoted(f'{k}={v}')}\n" for k, v in env.items())
        return f"""\
[Unit]
Description=Shepherd, mission control for Claude Code agents
StartLimitIntervalSec=120
StartLimitBurst=10

[Service]
ExecStart={command}
{variables}Restart=on-failure
RestartSec=2
TimeoutStopSec=15
# The agents share this unit's control group. They must outlive the server, the server must
# outlive one that runs out of memory, and no cap meant for one program fits them all.
KillMode=process
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=default.target
"""

    def check(self) -> None:
        _run("systemctl", "--user", "daemon-reload")

    def enable(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self._unit)

    def start(self) -> None:
        # systemd may have stopped restarting the unit after repeated failures.
        _attempt("systemctl", "--user", "reset-failed", self._unit)
        _run("systemctl", "--user", "start", self._unit)

    def stop(self) -> None:
        _run("systemctl", "--user", "stop", self._unit)

    def remove(self) -> None:
        _attempt("systemctl", "--user", "disable", "--now", self._unit)
        self.file.unlink(missing_ok=True)
        _attempt("systemctl", "--user", "daemon-reload")

    def advice(self) -> str | None:
        lingers = _attempt("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        if lingers.stdout.strip() == "Linger=yes":
            return None
        return "Run `loginctl enable-linger` too, or logging out ends the server and its agents."


class Launchd:
    def __init__(self, name: str) -> None:
        self._label, self._domain = f"local.{name}", f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._label}"
        self.file = Path.home() / "Library/LaunchAgents" / f"{self._label}.plist"

    def definition(self, argv: Sequence[str], env: Mapping[str, str]) -> str:
        job = {
            "Label": self._label,
            "ProgramArguments": list(argv),
            "EnvironmentVariables": dict(env),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,
            "ProcessType": "Interactive",  # Otherwise launchd throttles the server and its agents.
            "SoftResourceLimits": {"NumberOfFiles": 4_096},
        }
        return plistlib.dumps(job).decode()

    def check(self) -> None:
        _run("launchctl", "print", self._domain)

    def enable(self) -> None:
        _run("launchctl", "enable", self._target)

    def start(self) -> None:
        if self._is_loaded():
            _run("launchctl", "kickstart", self._target)
        else:
            _run("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        if self._is_loaded():  # launchd loads the job again from its file at the next login.
            _run("launchctl", "bootout", self._target)

    def remove(self) -> None:
        _attempt("launchctl", "bootout", self._target)
        self.file.unlink(missing_ok=True)

    def advice(self) -> str | None:
        return None

    def _is_loaded(self) -> bool:
        return _attempt("launchctl", "print", self._target).returncode == 0


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise BadInput(f"A unit file cannot hold {word!r}. Rename that, or unset it.")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _attempt(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 127, "", str(error))


def _run(*argv: str) -> None:
    if (done := _attempt(*argv)).returncode != 0:
        raise ToolFailed(f"`{' '.join(argv)}` failed: {done.stderr.strip().rstrip('.')}.")
