"""Finds the `claude` that is installed on this machine, and its version."""

import asyncio
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.providers.claude.command import INSTALL_HINT, parse_version
from shepherd.providers.claude.overlay import Version
from shepherd.system import processes


class Installed(NamedTuple):
    path: str
    version: Version


class ClaudeFinder:
    def __init__(self, command: str, env: Mapping[str, str]) -> None:
        self._command = str(Path(command).expanduser().absolute()) if "/" in command else command
        self.env = env
        self._versions: dict[tuple[Path, int], Version] = {}
        self._lock = asyncio.Lock()

    async def find(self, env: Mapping[str, str] | None = None) -> Installed:
        """Raise ToolFailed if it is missing. The version is cached until the executable changes."""
        env = self.env if env is None else env
        found = shutil.which(self._command, path=env.get("PATH")) or shutil.which(self._command)
        if found is None:
            raise ToolFailed(f"Claude Code was not found as `{self._command}`. {INSTALL_HINT}")
        path = Path(found).absolute()
        identity = (path.resolve(), path.stat().st_mtime_ns)
        async with self._lock:
            if identity not in self._versions:
                done = await processes.run([str(path), "--version"], env=env, timeout_s=30)
                version = parse_version(done.stdout.decode(errors="replace"))
                if version is None:
                    reason = done.stderr or "no version"
                    raise ToolFailed(f"`{path} --version` gave: {reason}. {INSTALL_HINT}")
                self._versions[identity] = version
            return Installed(str(path), self._versions[identity])
