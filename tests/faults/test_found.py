"""What the fault suite has found, each told without chance."""

import asyncio
import os
import resource
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from shepherd.client import ApiError, ServerUnreachable
from shepherd.demo.scripted_model import bash, script
from shepherd.domain.errors import StorageFailed
from shepherd.home import Address, Home
from shepherd.sidecar.run_folder import RunFolder
from shepherd.store.database import Database
from tests.harness import eventually, gate
from tests.shipyard import Shipyard, write

UNLIMITED = (resource.RLIM_INFINITY,) * 2


@contextmanager
def refusing(shepherd, change):
    """Have every commit fail that holds such a change, as on a disk that fills just then."""
    with closing(sqlite3.connect(shepherd.home.database, isolation_level=None)) as db:
        db.execute(f"CREATE TRIGGER full BEFORE {change} BEGIN SELECT raise(FAIL, 'full'); END")
        yield
        db.execute("DROP TRIGGER full")


def serve_with(stage, program, first):
    """Serve with a shell script in front of a program. `$real` is the program itself."""
    front = stage.folder / "bin" / program
    front.parent.mkdir()
    front.write_text(f'#!/bin/sh\nreal={shutil.which(program)}\n{first}\nexec $real "$@"\n')
    front.chmod(0o755)
    return stage.serve(PATH=f"{front.parent}:{stage.env['PATH']}")


def test_a_sidecar_does_not_end_with_events_that_only_it_has(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")
    processes = shepherd.processes(session)
    shepherd.crash()
    resource.prlimit(processes.sidecar_pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    os.kill(processes.child_pid, signal.SIGTERM)
    eventually(lambda: not psutil.pid_exists(processes.child_pid))
    resource.prlimit(processes.sidecar_pid, resource.RLIMIT_FSIZE, UNLIMITED)

    eventually(RunFolder(shepherd.home.runs / session["id"]).sidecar_is_alive, equals=False)
    shepherd.serve()
    assert len(shepherd.events(session, "SessionEnd")) == 1
    assert shepherd.status(session) == "done/exited"


def test_a_full_disk_is_named_when_the_server_starts(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(StorageFailed, match="Check the space"):
            Home(tmp_path).publish(Address(1, "", "", True))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []


def test_a_second_stop_with_no_change_of_status_is_a_finish_too(shepherd):
    shepherd.client.set_repo_config(shepherd.repo, {"test": "true"})
    body = {"repoPath": str(shepherd.repo), "prompt": "Hello there.", "autoLand": True}
    session = shepherd.client.call("POST", "/api/sessions", body | {"permissionMode": "manual"})
    conversation = shepherd.reaches(session, "done/finished")["claudeSessionId"]
    eventually(lambda: shepherd.fresh(session)["snapshot"])
    eventually(lambda: shepherd.frames(session, "session:updated"))
    Path(session["worktreePath"], "late").write_text("late")

    shepherd.post_hook(session, "Stop", session_id=conversation, last_assistant_message="done")

    eventually((shepherd.repo / "late").exists)


def test_a_task_does_not_start_unless_its_start_is_stored(shepherd):
    with refusing(shepherd, "UPDATE ON tasks"):
        task = shepherd.client.add_task(shepherd.repo, "Hello there.", permissionMode="manual")
        eventually(lambda: shepherd.home.log_file.read_text().count("Could not write") >= 2)

    eventually(lambda: shepherd.client.task(task["id"])["state"], equals="done")

    assert len(shepherd.client.sessions()) == 1


@pytest.mark.parametrize("agent", ["runs", "did not start"])
def test_a_start_whose_end_cannot_be_stored_is_settled_later(shepherd, agent):
    if agent == "did not start":
        (shepherd.home.path / "tmux.conf").mkdir()
    is_made = """instr(CAST(new.record AS TEXT), '"preparing":true') = 0"""
    refused = {
        "runs": f"UPDATE ON session_records WHEN {is_made}",
        "did not start": "DELETE ON sessions",
    }
    with refusing(shepherd, refused[agent]):
        with pytest.raises(ApiError):
            shepherd.start()
        eventually(lambda: "Could not write" in shepherd.home.log_file.read_text())

    if agent == "runs":
        shepherd.reaches(eventually(shepherd.client.sessions)[0], "idle/ready")
    else:
        with closing(sqlite3.connect(shepherd.home.database)) as db:
            eventually(lambda: db.execute("SELECT id FROM sessions").fetchall(), equals=[])


def test_an_archive_that_is_cut_short_leaves_no_worktree(stage):
    crashed = stage.folder / "crashed"
    first = f"""
case "$*" in *"worktree remove"*) mkdir {crashed} && kill -9 $PPID && exit;; esac
"""
    shepherd = serve_with(stage, "git", first)
    with pytest.raises(ServerUnreachable):
        shepherd.client.archive(shepherd.start()["id"])
    shepherd.server.wait()

    shepherd.serve()

    assert len(shepherd.git(shepherd.repo, "worktree", "list").splitlines()) == 1


def test_no_message_waits_for_a_session_that_is_archived_while_it_is_written(stage):
    names = "armed", "slow", "held", "archiving", "passing"
    armed, slow, held, archiving, passing = (stage.folder / name for name in names)
    # The message is written from a new snapshot, and then from the base's commit. The archive does
    # the same for its teardown, so the calls that begin after its snapshot pass.
    first = f"""
case "$*" in
status*) mv {armed} {slow} 2>/dev/null; mv {archiving} {passing} 2>/dev/null;;
*refs/heads/main*) [ -e {passing} ] || while [ -e {slow} ]; do touch {held}; sleep 0.1; done;;
esac
"""
    shepherd = serve_with(stage, "git", first)
    session, yard = shepherd.start(), Shipyard(shepherd)
    write(session, {"README.md": "The agent's\n"})
    yard.commit({"README.md": "The user's\n"})
    landing = yard.land(session, "conflict", send_back=False)
    armed.touch()

    with ThreadPoolExecutor() as pool:
        sending_back = pool.submit(shepherd.client.answer, shepherd.request_of(session)["id"])
        try:
            eventually(held.exists)
            archiving.touch()
            shepherd.client.archive(session["id"])
        finally:
            slow.unlink()
        with pytest.raises(ApiError, match="is archived"):
            sending_back.result()

    assert shepherd.client.messages(session["id"]) == []
    assert yard.landing(landing)["withAgent"] is False


def test_a_task_that_has_landed_is_done_though_a_commit_failed_on_the_way(shepherd):
    shepherd.allow_all_commands()
    shepherd.client.set_repo_config(shepherd.repo, {"test": gate("go")})
    is_shipped = """instr(CAST(new.record AS TEXT), '"shipped_stop"') > 0"""
    with refusing(shepherd, f"UPDATE ON session_records WHEN {is_shipped}"):
        fields = {"autoLand": True, "permissionMode": "manual"}
        task = shepherd.client.add_task(shepherd.repo, script(bash("touch work")), **fields)
        eventually(lambda: "Could not write" in shepherd.home.log_file.read_text())
    shepherd.open_gate("go")

    eventually(lambda: shepherd.client.task(task["id"])["state"], equals="done", timeout_s=30)
    assert (shepherd.repo / "work").exists()


def test_a_landing_that_has_moved_the_branch_is_neither_cancelled_nor_replaced(shepherd):
    session, yard = shepherd.start(), Shipyard(shepherd)
    shepherd.reaches(session, "idle/ready")
    write(session, {"first": "1\n"})
    has_landed = """instr(CAST(new.record AS TEXT), '"state":"landed"') > 0"""

    def asks_again():
        with suppress(ApiError):  # It may share a commit that fails.
            return shepherd.client.land(session["id"])

    with refusing(shepherd, f"UPDATE ON landings WHEN {has_landed}"):
        first = shepherd.client.land(session["id"])
        eventually(lambda: "Could not write" in shepherd.home.log_file.read_text())
        assert "cancel" in shepherd.cli("land", session["name"], "--cancel", code=1)
        write(session, {"second": "2\n"})
        second = eventually(asks_again)

    commits = [yard.reaches(landing, "landed")["commit"] for landing in (second, first)]
    assert yard.git("rev-list", "-2", "main").split() == commits


@pytest.mark.parametrize("sandbox_of", ["an agent", "a landing's test"])
def test_no_half_made_sandbox_is_left(stage, sandbox_of):
    hold = stage.folder / "hold"
    first = f"""
case "$*" in *bootstrap.py*) [ -p {hold} ] && exec 7>/dev/null 8<>{hold} &&
  set -- --info-fd 7 --userns-block-fd 8 "$@";; esac
"""
    shepherd = serve_with(stage, "bwrap", first)

    def halves():
        lines = ((p, p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        held = ((p, argv) for p, argv in lines if "--userns-block-fd" in argv)
        return [p for p, argv in held if str(shepherd.home.path) in " ".join(argv)]

    if sandbox_of == "an agent":
        os.mkfifo(hold)
        shepherd.start_in("standard")
    else:
        shepherd.client.set_repo_config(shepherd.repo, {"test": "true"})
        session = shepherd.start_in("standard")
        shepherd.reaches(session, "idle/ready")
        write(session, {"work": "1\n"})
        os.mkfifo(hold)
        shepherd.client.land(session["id"])
    eventually(lambda: len(halves()), equals=2)
    both = halves()
    sidecar = next(half.parent() for half in both if half.parent() not in both)

    try:
        shepherd.crash()
        sidecar.kill()
        eventually(lambda: len(halves()), equals=1)
        hold.unlink()
        shepherd.serve()
        eventually(halves, equals=[], timeout_s=30)
    finally:
        for half in halves():
            half.kill()


def failing_to_start(stage, meanwhile):
    """Serve with a tmux that reports its first new pane as a failure, as after a timeout."""
    once = f"mkdir {stage.folder}/failed && {{ {meanwhile}\nexit 1; }}"
    return serve_with(stage, "tmux", f'case "$*" in *new-session*) {once};; esac')


def test_a_pane_that_tmux_makes_after_its_start_was_given_up_is_removed(stage):
    wait = stage.gate_by_path("go")
    shepherd = failing_to_start(stage, f'({wait}; $real "$@") >/dev/null 2>&1 &')
    try:
        with pytest.raises(ApiError, match="tmux failed"):
            shepherd.start()
    finally:
        shepherd.open_gate("go")
    eventually(lambda: shepherd.tmux("list-panes", "-aF", "#{pane_dead}"), equals="1\n")

    other = shepherd.start()

    eventually(lambda: shepherd.tmux("ls", "-F", "#S").split(), equals=[other["id"]], timeout_s=30)


def test_an_agent_that_runs_has_started_whatever_tmux_says(stage):
    until_taken = "until [ -e runs/*/processes.json ]; do sleep 0.1; done"
    shepherd = failing_to_start(stage, f'$real "$@"; {until_taken}')

    session = shepherd.start()

    assert shepherd.reaches(session, "idle/ready")["id"] == shepherd.tmux("ls", "-F", "#S").strip()


def test_a_write_after_the_close_is_refused_quietly(tmp_path):
    async def write_late():
        db = Database(tmp_path / "db")
        db.close()
        db.write("DELETE FROM sessions")
        async with asyncio.timeout(30):
            await db.committed()

    with pytest.raises(StorageFailed, match="is stopping"):
        asyncio.run(write_late())


def test_an_agent_that_a_failed_archive_has_stopped_is_listed_as_lost(shepherd):
    session = shepherd.start()
    shepherd.reaches(session, "idle/ready")
    is_archived = """instr(CAST(new.record AS TEXT), '"phase":"archived"') > 0"""

    with refusing(shepherd, f"UPDATE ON session_records WHEN {is_archived}"):  # noqa: SIM117
        with pytest.raises(ApiError, match="Could not store"):
            shepherd.client.archive(session["id"])

    shepherd.reaches(session, "done/lost")


def test_files_that_a_landing_half_wrote_are_not_taken_for_the_users(stage):
    filled = stage.folder / "filled"
    first = f"""
case "$*" in *"read-tree -m -u"*) mkdir {filled} 2>/dev/null && trap '' XFSZ && ulimit -f 20;; esac
"""
    shepherd = serve_with(stage, "git", first)
    session, work = shepherd.start(), dict.fromkeys(["README.md", "new"], "long\n" * 20_000)
    write(session, work)

    Shipyard(shepherd).land(session)

    assert filled.exists()
    assert {name: (shepherd.repo / name).read_text() for name in work} == work
