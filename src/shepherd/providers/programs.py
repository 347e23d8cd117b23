"""Finds an agent's CLI on this machine, and its version."""

import asyncio
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import ToolFailed
from shepherd.system import processes

Version = tuple[int, ...]


class Program(NamedTuple):
    title: str
    command: str  # Unless the user has set another.
    remedy: str  # How to install it.
    tested_version: str | None = None  # With None, it is never asked for its version.
    oldest_version: Version = ()


class Installed(NamedTuple):
    path: str
    version: Version


def parse_version(output: str) -> Version | None:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", output)
    return tuple(map(int, found.groups())) if found else None


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


class ProgramFinder:
    def __init__(self, program: Program, command: str | None, env: Mapping[str, str]) -> None:
        command = command or program.command
        self._command = str(Path(command).expanduser().absolute()) if "/" in command else command
        self._program, self.env = program, env
        self._versions: dict[tuple[Path, int], Version] = {}
        self._lock = asyncio.Lock()

    async def find(self, env: Mapping[str, str] | None = None) -> Installed:
        """Raise ToolFailed if it is missing or too old."""
        env, (title, _, remedy, tested, oldest) = self.env if env is None else env, self._program
        found = shutil.which(self._command, path=env.get("PATH")) or shutil.which(self._command)
        if found is None:
            raise ToolFailed(f"{title} was not found as `{self._command}`. {remedy}")
        path = Path(found).absolute()
        version = await self._version(path, env) if tested else ()
        if version < oldest:
            raise ToolFailed(
                f"{path} is {title} {dotted(version)}, and Shepherd needs {dotted(oldest)} or "
                f"newer. {remedy}"
            )
        return Installed(str(path), version)

    async def _version(self, path: Path, env: Mapping[str, str]) -> Version:
        """The version is cached until the executable changes."""
        identity = (path.resolve(), path.stat().st_mtime_ns)
        async with self._lock:
            if identity not in self._versions:
                done = await processes.run([str(path), "--version"], env=env, timeout_s=30)
                version = parse_version(done.stdout.decode(errors="replace"))
                if version is None:
                    reason = done.stderr or "no version"
                    raise ToolFailed(f"`{path} --version` gave: {reason}. {self._program.remedy}")
                self._versions[identity] = version
            return self._versions[identity]
