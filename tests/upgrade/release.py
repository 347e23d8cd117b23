"""Builds the last release from this repo's history, and installs it as a user does."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.harness import ROOT

RELEASE = "8ba7192"
_PIP = [sys.executable, "-m", "pip", "--quiet"]


class Environment:
    """A virtual environment that has Shepherd installed, not as a link to any source."""

    def __init__(self, folder):
        self.folder = folder
        self.python, self.shepherd = folder / "bin/python", folder / "bin/shepherd"

    @property
    def package(self):
        (package,) = self.folder.glob("lib/*/site-packages/shepherd")
        return package

    def install(self, source, constraints):
        """Install a wheel, or a checkout over whatever version is there."""
        if not self.folder.exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder], check=True)
        install = ["--python", self.python, "install", "--no-compile", "--constraint", constraints]
        subprocess.run([*_PIP, *install, source], check=True)
        return self


class Release(NamedTuple):
    wheel: Path
    constraints: Path
    installed: Environment  # Shared among tests, so none may change it.


def require_in_history(repo):
    found = ["git", "-C", repo, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if subprocess.run(found, capture_output=True, check=False).returncode != 0:
        raise RuntimeError(
            f"The upgrade tests build the last release from commit {RELEASE}, which {repo} lacks. "
            "Run `git fetch --unshallow` there, or use a full clone."
        )


def release():
    """Return the last release, which is built and installed in `.tools` the first time."""
    require_in_history(ROOT)
    folder = ROOT / ".tools" / f"shepherd-{RELEASE}"
    constraints, environment = folder / "constraints.txt", Environment(folder / "venv")
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ((folder / "complete").exists() and environment.python.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            _build(folder)
            environment.install(next(folder.glob("*.whl")), constraints)
            (folder / "complete").touch()
    return Release(next(folder.glob("*.whl")), constraints, environment)


def _build(into):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    with TemporaryDirectory() as source:
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        subprocess.run([*_PIP, "wheel", "--no-deps", "--wheel-dir", into, source], check=True)
        shutil.copy(Path(source, "constraints.txt"), into)
