"""The version of Claude Code that the demo and the tests run."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from shepherd.domain.errors import ToolFailed
from shepherd.providers import registry as providers

TESTED_VERSION = str(providers.default().program.tested_version)


def find_or_install(report: Callable[[str], None]) -> Path:
    """Return SHEPHERD_CLAUDE if that is set, and else the pinned one, from the cache or npm."""
    if chosen := os.environ.get("SHEPHERD_CLAUDE"):
        if found := shutil.which(Path(chosen).expanduser() if "/" in chosen else chosen):
            return Path(found).absolute()
        raise ToolFailed(
            f"SHEPHERD_CLAUDE is `{chosen}`, which was not found. Correct or unset it."
        )
    folder = user_cache_path("shepherd") / f"claude-code-{TESTED_VERSION}"
    if not folder.is_dir() and not shutil.which("npm") and (own := shutil.which("claude")):
        report(f"There is no npm to fetch Claude Code {TESTED_VERSION} with, so {own} is used.")
        return Path(own)
    if not folder.is_dir():
        report(f"Fetching Claude Code {TESTED_VERSION} from npm into {folder}, once…")
    return install(folder)


def install(folder: Path, version: str = TESTED_VERSION) -> Path:
    """Install a version into a folder if needed, and return its executable."""
    package = f"@anthropic-ai/claude-code@{version}"
    if not folder.is_dir():
        if not shutil.which("npm"):
            raise ToolFailed(
                "npm is not on PATH, and Claude Code comes from there. Install Node.js "
                "(`sudo apt install npm` or `brew install node`), or set SHEPHERD_CLAUDE."
            )
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            # The program is in a package for each platform, so no install script has to run.
            argv = ["npm", "install", "--ignore-scripts", "--prefix", f"{scratch}/new", package]
            done = subprocess.run(argv, capture_output=True, text=True, check=False)
            if done.returncode != 0 or not _executables(Path(scratch, "new")):
                raise ToolFailed(
                    f"npm could not fetch {package}: {done.stderr.strip()[-300:]}\n"
                    "Check the network, or set SHEPHERD_CLAUDE to a claude that you have."
                )
            if not folder.is_dir():
                Path(scratch, "new").rename(folder)
    if not _executables(folder):
        raise ToolFailed(f"{folder} holds no Claude Code. Delete it and try again.")
    return _executables(folder)[0]


def _executables(folder: Path) -> list[Path]:
    found = folder.glob("node_modules/@anthropic-ai/claude-code-*/claude")
    native = sorted(found, key=lambda path: "musl" in path.parent.name)
    # Early releases are a script for Node.js.
    return native or list(folder.glob("node_modules/@anthropic-ai/claude-code/cli.js"))
