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
        self._known: tuple[object, Installed] | None = None
        self._asking = asyncio.Lock()

    async def find(self) -> Installed:
        """Raise ToolFailed if it is missing. The version is asked again after each update."""
        found = shutil.which(self._command)
        if found is None:
            raise ToolFailed(f"Claude Code was not found as `{self._command}`. {INSTALL_HINT}")
        path = Path(found).absolute()
        identity = (path.resolve(), path.stat().st_mtime_ns)
        async with self._asking:
            if self._known is None or self._known[0] != identity:
                done = await processes.run([str(path), "--version"], env=self.env, timeout_s=30)
                version = parse_version(done.stdout.decode(errors="replace"))
                if version is None:
                    said = done.stderr or "no version"
                    raise ToolFailed(f"`{path} --version` gave: {said}. {INSTALL_HINT}")
                self._known = identity, Installed(str(path), version)
            return self._known[1]
