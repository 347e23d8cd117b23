"""All that an agent or a test command started ends, however it detached, and nothing else."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from shepherd.demo.scripted_model import bash, script
from shepherd.system import process_tree
from tests.harness import eventually

# One plain daemon, one with an empty environment, and one that ignores SIGTERM.
SCRIPT = """\
for start in "" "env -i" "env --ignore-signal=TERM"; do
  setsid nohup $start sh -c 'echo $$ >> "$0"; cd /; exec sleep 999' "$1" >/dev/null 2>&1 &
done
until [ "$(cat "$1" | wc -l)" = 3 ]; do sleep 0.1; done
"""


class Daemons:
    def __init__(self, folder, name):
        self._pids, self._found = folder / f"{name}.pids", []
        self._pids.touch()
        (folder / "daemons.sh").write_text(SCRIPT)
        self.command = f"sh {folder}/daemons.sh {self._pids}"

    def running(self):
        for pid in self._pids.read_text().split()[len(self._found) :]:
            try:
                self._found.append(psutil.Process(int(pid)))
            except psutil.NoSuchProcess:
                self._found.append(None)
        return [process for process in self._found if process and is_running(process)]

    def kill(self):
        for process in self.running():
            process.kill()


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def daemons(shepherd):
    made = []

    def make():
        made.append(Daemons(shepherd.folder, len(made)))
        return made[-1]

    shepherd.allow_all_commands()
    yield make
    for each in made:
        each.kill()


def start_with(shepherd, daemons):
    session = shepherd.start(bash(daemons.command))
    shepherd.reaches(session, "done/finished")
    assert len(daemons.running()) == 3
    return session


def test_archive_ends_what_the_agent_detached_and_nothing_else(shepherd, daemons):
    own, others = daemons(), daemons()
    session, _ = start_with(shepherd, own), start_with(shepherd, others)

    with subprocess.Popen(["sleep", "999"], cwd=session["worktreePath"]) as users:
        try:
            shepherd.client.archive(session["id"])
            assert (len(own.running()), len(others.running()), users.poll()) == (0, 3, None)
        finally:
            users.kill()


def test_archive_ends_them_after_the_sidecar_was_killed_and_the_server_restarted(shepherd, daemons):
    own = daemons()
    session = start_with(shepherd, own)
    shepherd.crash()
    os.kill(shepherd.processes(session).sidecar_pid, signal.SIGKILL)
    shepherd.serve().reaches(session, "done/lost")

    shepherd.client.archive(session["id"])

    assert own.running() == []


def move_to_the_daemon(shepherd, session):
    """Press Left and return, and return the process that now runs the conversation."""

    def jobs():
        statuses = (p.read_text() for p in shepherd.claude_config.glob("sessions/*.json"))
        found = (json.loads(text) for text in statuses if text.endswith("}"))
        return [s["pid"] for s in found if "jobId" in s and s["cwd"] == session["worktreePath"]]

    shepherd.reaches(session, "done/finished")
    shepherd.move_to_the_background(session)
    job = psutil.Process(eventually(jobs)[0])
    shepherd.shows(session, "● done")
    return job


@pytest.mark.extended
def test_archive_ends_its_own_job_in_claude_codes_shared_daemon_and_no_other(shepherd, daemons):
    # The first agent starts the daemon, and the jobs of all three are its descendants.
    first, second, third = (shepherd.start(prompt="Say hello.") for _ in range(3))
    jobs = [move_to_the_daemon(shepherd, session) for session in (first, second, third)]
    daemon, thirds = jobs[0].parent().parent(), daemons()
    try:
        shepherd.client.send(third["id"], script(bash(thirds.command)))
        eventually(lambda: len(thirds.running()), equals=3)

        shepherd.client.archive(second["id"])
        assert list(map(is_running, jobs)) == [True, False, True]

        shepherd.client.archive(first["id"])
        assert list(map(is_running, jobs)) == [False, False, True]
        assert len(thirds.running()) >= 2  # One has only the mark that it got from the daemon.

        shepherd.client.archive(third["id"])
        assert not is_running(jobs[2])
        assert thirds.running() == []
    finally:
        process_tree.end(daemon.pid, 0)


def test_what_the_set_up_command_started_outlives_a_resume_and_ends_at_archive(shepherd, daemons):
    own = daemons()
    shepherd.client.set_repo_config(shepherd.repo, {"setup": own.command})
    session = shepherd.start()
    shepherd.deliver(session, "/exit")
    shepherd.reaches(session, "done/exited")
    shepherd.client.resume(session["id"])
    shepherd.reaches(session, "idle/ready")
    assert len(own.running()) == 3

    shepherd.client.archive(session["id"])

    assert own.running() == []


def test_what_a_landings_test_command_detached_ends_with_it(shepherd, daemons):
    own = daemons()
    shepherd.client.set_repo_config(shepherd.repo, {"test": own.command})
    session = shepherd.start(bash("touch made"))
    shepherd.reaches(session, "done/finished")

    shepherd.cli("land", session["name"])

    eventually(Path(shepherd.repo, "made").exists)
    assert own.running() == []
