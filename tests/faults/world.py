"""A Shepherd on a small disk, whose agents keep ledgers of what really happened."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from shepherd.client import Client
from shepherd.home import Home
from tests.harness import PYTHON, Shepherd, eventually

HERE = Path(__file__).parent
STAND_IN = "stand-in"  # As a session's model, it chooses the stand-in.
NOTED_HOOKS = ("UserPromptSubmit", "PreToolUse", "PostToolUse")
USERS_EDITS = {"README.md": "Hello, and more\n", "notes.txt": "Not committed\n"}

_LEDGER = '"$LEDGERS/$(pwd | tr / _)"'
_WORK = f"""echo '{{"what": "ran", "token": "'$1'"}}' >> {_LEDGER}
sleep 0.2
echo "$1" > "$1.work" && echo '{{"what": "wrote", "token": "'$1'"}}' >> {_LEDGER}
"""
_NOTE = f"""now=$(date +%s.%N)
printf '{{"at": %s, "what": "sent", "hook": %s}}\\n' "$now" "$(cat)" >> {_LEDGER}
"""
# One whose server has died never ends by itself, so it is found if the next server leaves it.
_TEST = """server=$(cat "${0%/*}/server.pid")
sleep 0.4
[ "$server" = "$(cat "${0%/*}/server.pid")" ] || exec sleep 3600
! ls bad-*.work
"""


class Agent(NamedTuple):
    session_id: str
    process: psutil.Process


class World(Shepherd):
    """It mounts a disk and takes every process for its own, so it needs its own namespaces."""

    may_fork = True

    def __init__(self, *, deduplicates=True):
        super().__init__()
        self.deduplicates, self.problems = deduplicates, []
        self.disk, self.ledgers = self.folder / "disk", self.folder / "ledgers"
        self.programs = self.folder / "programs"
        for folder in (self.disk, self.ledgers, self.programs):
            folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "disk", self.disk], check=True)
        self.home = Home(self.disk / "state")
        self.home.create()
        self.home.log_file.symlink_to(self.folder / "server.log")  # To read it all afterwards.
        self.repo = self.trusted_repo("disk/repo", {"README.md": "Hello\n"})
        for name, text in USERS_EDITS.items():
            (self.repo / name).write_text(text)
        self._write_programs()
        self.env |= {"SHEPHERD_HOME": str(self.home.path), "LEDGERS": str(self.ledgers)}
        self.env |= {"SHEPHERD_CLAUDE": str(self.programs / "claude"), "SHEPHERD_MAX_AGENTS": "4"}
        mounts = f"{self.ledgers}:rw,{self.programs},{HERE / 'stand_in.py'}"
        self.env |= {"SHEPHERD_SANDBOX_MOUNTS": mounts, "SHEPHERD_SANDBOX_ENV": "LEDGERS"}
        self.client = self.new_client()
        self.full_spells = []  # Each is [from, until].
        self.doomed = set()  # The ids of the processes that a fault has signalled.
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_serving, daemon=True)

    def __enter__(self):
        self._keeper.start()
        return super().__enter__()

    def __exit__(self, *details):
        self._closing.set()
        self._keeper.join()
        self.client.close()
        subprocess.run(["umount", "--lazy", self.disk], check=True)
        super().__exit__(*details)

    def new_client(self):
        return Client(home=self.home.path)

    def await_server(self):
        """Wait for one that answers, and that no fault has told to end."""
        eventually(lambda: self.server.pid not in self.doomed and self.client.health())

    def was_full(self, since, until):
        return any(start <= until and since <= end for start, end in self.full_spells)

    def ledger(self, session):
        """Return the entries of a session's agents. A killed one may have left half of one."""
        path, entries = self.ledgers / session["worktreePath"].replace("/", "_"), []
        for line in path.read_text().splitlines() if path.exists() else ():
            with suppress(ValueError):
                entries.append(json.loads(line))
        return entries

    # What really runs, found without Shepherd's help

    def tmux_servers(self):
        return [p for p in live_processes() if p.info["name"] == "tmux: server"]

    def sidecars(self):
        servers = {server.pid for server in self.tmux_servers()}
        return [p for p in live_processes() if p.info["ppid"] in servers]

    def agents(self):
        found = {}
        for process in live_processes():
            argv = " ".join(process.info["cmdline"] or ())
            if "--settings" in argv and (named := re.search(r"/api/sessions/([\w-]+)/", argv)):
                found[process.pid] = Agent(named[1], process)
        # A child has its parent's arguments for an instant.
        return [agent for agent in found.values() if agent.process.info["ppid"] not in found]

    def own_status(self, session, agent):
        """Return what an agent itself knows that it is doing: busy, waiting, idle or starting."""
        with suppress(OSError, ValueError, LookupError):
            if session["model"] == STAND_IN:  # A full disk may keep it from its status file.
                return [e["status"] for e in self.ledger(session) if e["what"] == "is"][-1]
            report = self.claude_config / "sessions" / f"{agent.process.pid}.json"
            return json.loads(report.read_text())["status"]
        return "starting"

    def _keep_serving(self):
        """Start the server again whenever it ends, as a service manager would."""
        while not self._closing.is_set():
            began = time.time()
            with (self.folder / "server.out").open("ab") as output:
                self.server = self._spawn(["serve"], output)
            (self.programs / "server.pid").write_text(str(self.server.pid))
            while self.server.poll() is None and not self._closing.wait(0.02):
                pass
            (self.programs / "server.pid").write_text("gone")
            code = self.server.returncode
            if code and code not in (-9, -15) and not self.was_full(began, time.time()):
                self.problems.append(f"The server ended by itself, with {code}.")
            self._closing.wait(0.3)

    def _spawn(self, args, output):
        if self.deduplicates:
            return super()._spawn(args, output)
        argv = [sys.executable, "-P", HERE / "without_deduplication.py", *args]
        return subprocess.Popen(argv, env=self.env, stdout=output, stderr=output)

    def _write_programs(self):
        stand_in = shlex.join(map(str, [PYTHON, "-I", "-S", HERE / "stand_in.py"]))
        claude = f"""case "$*" in *"--model {STAND_IN}"*) exec {stand_in} "$@";; esac
exec {shlex.quote(self.env["SHEPHERD_CLAUDE"])} "$@"
"""
        programs = {"claude": claude, "work": _WORK, "ask": _WORK, "note": _NOTE, "test": _TEST}
        for name, text in programs.items():
            (self.programs / name).write_text(f"#!/bin/sh\n{text}")
            (self.programs / name).chmod(0o755)
        note = [{"hooks": [{"type": "command", "command": str(self.programs / "note")}]}]
        self.user_settings(
            permissions={"allow": [f"Bash({self.programs}/work *)"]},
            hooks=dict.fromkeys(NOTED_HOOKS, note),
        )


def live_processes():
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            process.info = process.as_dict(["name", "ppid", "cmdline", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE and pid not in (1, os.getpid()):
                found.append(process)
    return found
