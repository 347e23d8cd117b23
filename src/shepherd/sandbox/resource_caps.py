"""Limits a sandbox's memory and process count, with systemd or else with cgroups directly."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.system import processes

_CGROUPS = Path("/sys/fs/cgroup")
_PREFIX = "shepherd-agent-"
_STALE_AFTER_S = 60
_BUS_VARIABLES = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
_SHOW_OWN_CAP = 'cat "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max"'


class Cap(NamedTuple):
    """Run the sandbox after ``prefix``, with ``env``, as a member of ``cgroups``."""

    prefix: list[str]
    env: dict[str, str]
    cgroups: list[Path]


class ResourceCaps:
    def __init__(self, memory_mb: int, max_processes: int) -> None:
        self._memory_bytes, self._max_processes = memory_mb * 1024 * 1024, max_processes
        self._systemd_works: bool | None = None

    async def describe(self) -> str | None:
        """Return the mechanism that caps agents, or None if this system cannot cap their memory."""
        if await self._has_systemd():
            return "systemd"
        return "cgroups" if _own_cgroups() else None

    async def make(self, name: str) -> Cap:
        if await self._has_systemd():
            return self._systemd_scope()
        folders = {c: parent / f"{_PREFIX}{name}" for c, parent in _own_cgroups().items()}
        try:
            for controller, folder in folders.items():
                _remove_stale_cgroups(folder.parent)
                folder.mkdir(exist_ok=True)
                for file, value in self._limits(controller).items():
                    if (folder / file).exists():
                        (folder / file).write_text(str(value))
        except OSError as error:
            raise ToolFailed(f"Could not cap the agent: {error}. Run `shepherd doctor`.") from None
        return Cap([], {}, list(dict.fromkeys(folders.values())))

    def _limits(self, controller: str) -> dict[str, int]:
        if controller == "pids":
            return {"pids.max": self._max_processes}
        memory = self._memory_bytes
        version_1 = {"memory.limit_in_bytes": memory, "memory.memsw.limit_in_bytes": memory}
        return version_1 | {"memory.max": memory, "memory.swap.max": 0}

    def _systemd_scope(self) -> Cap:
        argv = [shutil.which("systemd-run") or "systemd-run", "--scope", "--quiet", "--collect"]
        argv += ["--user"] if os.geteuid() else []
        for limit in (
            f"MemoryMax={self._memory_bytes}",
            "MemorySwapMax=0",
            f"TasksMax={self._max_processes}",
        ):
            argv += ["--property", limit]
        env = {name: os.environ[name] for name in _BUS_VARIABLES if name in os.environ}
        return Cap([*argv, "--"], env, [])

    async def _has_systemd(self) -> bool:
        """Test a real scope, because systemd silently accepts a cap that it cannot apply."""
        if self._systemd_works is None:
            works = False
            if Path("/run/systemd/system").is_dir():
                prefix, env, _ = self._systemd_scope()
                with suppress(ToolFailed):
                    done = await processes.run(
                        [*prefix, "/bin/sh"], env=env, stdin=_SHOW_OWN_CAP.encode(), timeout_s=10
                    )
                    works = done.stdout.strip().isdigit()
            self._systemd_works = works
        return self._systemd_works


def _own_cgroups() -> dict[str, Path]:
    """Find this process's cgroups, if it may cap both memory and processes below them."""
    found: dict[str, Path] = {}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, listed, path = line.split(":", 2)
            folder = _CGROUPS / listed / path.lstrip("/")
            # With cgroup v2, the line lists no controllers, so they are read from this file.
            subtree_control = folder / "cgroup.subtree_control"
            controllers = (
                subtree_control.read_text().split() if subtree_control.exists() else [listed]
            )
            if os.access(folder, os.W_OK):
                found |= {name: folder for name in ("memory", "pids") if name in controllers}
    return found if len(found) == 2 else {}


def _remove_stale_cgroups(parent: Path) -> None:
    """Remove the cgroups of killed sidecars. The kernel refuses to remove one that is in use."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _STALE_AFTER_S:
                folder.rmdir()
