"""A Shepherd with stand-in agents, and what git itself says about their work.

Each piece of work is a file with a name of its own, such as `work-7`, so that it can be followed
through commits, stashes and landings.
"""

import itertools
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from shepherd.demo.scripted_model import bash, script
from tests.harness import PYTHON, ROOT, eventually

STAND_IN = ROOT / "tests/faults/stand_in.py"
SHARED = "shared.txt"  # Everyone edits this file, so it is where conflicts come from.

# An agent runs this when a failed test comes back to it. It waits there until the model lets it go.
_ANSWER = """gate="$LEDGERS/$(pwd | tr / _)"
touch "$gate.waits"
until [ -s "$gate.go" ]; do sleep 0.05; done
name=$(cat "$gate.go")
rm -f bad.txt "$gate.go" "$gate.waits"
echo "$name" > "$name"
"""


def pieces(names):
    return {name for name in names if name.startswith("work-")}


class Workspace(NamedTuple):
    """All that an agent would miss if it were changed."""

    files: dict
    branch: str
    head: str
    status: str
    refs: dict  # A worktree shares these with the main repo, so they are a clone's only.


class World:
    def __init__(self, stage):
        self.stage, self._numbers = stage, itertools.count(1)
        self._ledgers, self._programs = stage.folder / "ledgers", stage.folder / "programs"
        for folder in (self._ledgers, self._programs):
            folder.mkdir()
        stand_in = shlex.join(map(str, [PYTHON, "-I", "-S", STAND_IN]))
        claude = self._programs / "claude"
        claude.write_text(
            f'#!/bin/sh\ncase "$*" in *"--model stand-in"*) exec {stand_in} "$@";; esac\n'
            f'exec {shlex.quote(stage.env["SHEPHERD_CLAUDE"])} "$@"\n'
        )
        claude.chmod(0o755)
        (steps := self._programs / "steps").write_text(self.prompt_to_run(_ANSWER))
        self.test_command = f"cat {steps}; ! test -e bad.txt"
        stage.serve(
            SHEPHERD_CLAUDE=str(claude),
            LEDGERS=str(self._ledgers),
            SHEPHERD_SANDBOX_ENV="LEDGERS",
            SHEPHERD_SANDBOX_MOUNTS=f"{self._ledgers}:rw,{self._programs},{STAND_IN}",
            SHEPHERD_TRASH_DAYS="0",
            SHEPHERD_RETENTION_DAYS="0.000000001",
        )

    def name(self, kind):
        return f"{kind}-{next(self._numbers)}"

    def prompt_to_run(self, commands):
        (path := self._programs / self.name("script")).write_text(commands)
        return script(bash(f"sh {path}"))

    # An agent that has been sent a failed test

    def is_answering(self, session):
        return self._gate(session, "waits").exists()

    def let_answer(self, session, piece):
        self._gate(session, "go").write_text(piece)
        eventually(lambda: not self.is_answering(session))

    def forget_answer(self, session):
        self._gate(session, "waits").unlink(missing_ok=True)

    def _gate(self, session, suffix):
        return self._ledgers / f"{session['worktreePath'].replace('/', '_')}.{suffix}"

    # git

    def git(self, folder, *args):
        """Return what git prints, or None if it refuses. A look takes no lock."""
        env = self.stage.env | {"GIT_OPTIONAL_LOCKS": "0"}
        argv = ["git", "-C", folder, *args]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
        return done.stdout.rstrip("\n") if done.returncode == 0 else None

    def pieces_in(self, repo, commit):
        return pieces(self.git(repo, "ls-tree", "--name-only", commit).split())

    def pieces_in_history(self, repo, *starts):
        listed = self.git(repo, "rev-list", "--objects", *starts).splitlines()
        return pieces(line.partition(" ")[2] for line in listed)

    def refs(self, repo):
        """Return each ref that is not Shepherd's private one, and each stash."""
        listed = self.git(repo, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        refs = dict(line.split() for line in listed if not line.startswith("refs/shepherd/"))
        stashes = self.git(repo, "stash", "list", "--format=%H").split()
        return refs | {f"stash {number}": commit for number, commit in enumerate(stashes)}

    def branch(self, folder):
        return self.git(folder, "branch", "--show-current") or "HEAD"

    def workspace(self, session):
        folder = Path(session["worktreePath"])
        return Workspace(
            files={path.name: path.read_text() for path in folder.glob("[!.]*")},
            branch=self.branch(folder),
            head=self.git(folder, "rev-parse", "HEAD"),
            status=self.git(folder, "status", "--porcelain"),
            refs={} if session["sandboxProfile"] == "trusted" else self.refs(folder),
        )
