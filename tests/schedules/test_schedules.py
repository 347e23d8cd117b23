"""Schedules, on a real server."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash, script
from shepherd.system.clock import now_ms
from tests.harness import eventually
from tests.maintenance.test_retention import WITH_NO_WAIT
from tests.notifications.receiver import receiving, titles

DAY_MS = 86_400_000


def restart_with(shepherd, **fields):
    """Kill the server, and start it again as if these had been stored with each schedule."""
    shepherd.crash()
    with closing(sqlite3.connect(shepherd.home.database)) as db, db:
        patch = "CAST(json_patch(CAST(record AS TEXT), ?) AS BLOB)"
        db.execute(f"UPDATE schedules SET record = {patch}", [json.dumps(fields)])
    return shepherd.serve().client


def only(client):
    (schedule,) = client.schedules()
    return schedule


def test_missed_runs_become_one_task_and_runs_do_not_overlap(shepherd):
    shepherd.client.pause_backlog()
    add = ("schedule", "add", "-n", "yearly", "--cron", "0 9 29 2 *", "-m", "haiku", "Tidy up")
    assert "time zone Asia/Tokyo" in shepherd.cli(*add, env={"TZ": "Asia/Tokyo"})
    assert "already named yearly" in shepherd.cli(*add, code=1)
    planned = only(shepherd.client)
    assert planned["nextRunAt"] % DAY_MS == 0
    assert (planned["repoPath"], planned["lastRun"]) == (str(shepherd.repo), None)

    client = restart_with(shepherd, next_run_at=now_ms() - 4_000 * DAY_MS)
    (task,) = eventually(client.tasks)
    assert (task["scheduleId"], task["state"]) == (planned["id"], "waiting")
    assert only(client)["nextRunAt"] == planned["nextRunAt"]
    with pytest.raises(ApiError, match="runs do not overlap"):
        client.run_schedule(planned["id"])

    client = restart_with(shepherd, next_run_at=now_ms())
    eventually(lambda: only(client)["skippedRuns"], equals=1)
    assert "It skipped 1 run" in shepherd.cli("schedule")
    client.cancel_task(task["id"])

    # The clock was years ahead when the next run was planned.
    client = restart_with(shepherd, next_run_at=2**42, planned_at=2**42 - 1)
    eventually(lambda: only(client)["nextRunAt"], equals=planned["nextRunAt"])
    assert [task["state"] for task in client.tasks()] == ["cancelled"]
    assert only(client)["lastRun"]["outcome"] == "cancelled"

    shepherd.cli("schedule", "change", "yearly", "--effort", "low", "--unset", "model")
    assert only(client)["options"] == {"name": "yearly", "effort": "low"}
    assert "paused" in shepherd.cli("schedule", "pause", "yearly").splitlines()[1]
    assert "five fields" in shepherd.cli("schedule", "change", "yearly", "--cron", "9", code=1)
    for fields, complaint in (
        ({"fromBranch": "main"}, "existing work"),
        ({"prompt": " "}, "needs a `prompt`"),
        ({"baseBranch": "nowhere"}, "no branch"),
    ):
        with pytest.raises(ApiError, match=complaint):
            client.change_schedule(planned["id"], **fields)
    shepherd.cli("schedule", "run", "yearly")
    shepherd.cli("schedule", "delete", planned["id"][:8])
    assert client.schedules() == []
    assert [task["state"] for task in client.tasks()] == ["cancelled", "waiting"]


def test_only_a_run_that_changed_nothing_goes_quietly(stage):
    with receiving() as receiver:
        shepherd = stage.serve(SHEPHERD_WEBHOOK_URL=receiver.url)
        client = shepherd.client
        client.add_rule("allow", "Bash(touch *)")
        client.add_rule("deny", "Bash(mkdir *)")
        steps = {
            "idle": {"say": "Every kumquat is current."},
            "busy": bash("touch made"),
            "asking": {"say": "Shall I go on?"},
            "broken": {"error": 400, "message": "A scripted refusal"},
            "denied": bash("mkdir made"),
        }
        for name, step in steps.items():
            how = {"name": name, "permissionMode": "manual", "paused": True}
            added = client.add_schedule(shepherd.repo, f"Go. {script(step)}", "@daily", **how)
            client.run_schedule(added["id"])

        def outcomes():
            return [schedule["lastRun"]["outcome"] for schedule in client.schedules()]

        eventually(outcomes, equals=["unchanged", "done", "running", "failed", "unchanged"])
        eventually(
            lambda: sorted((s["name"], s["quiet"]) for s in client.sessions()),
            equals=[("asking", False), ("broken", False), ("busy", False), ("denied", False)],
        )
        told = ["asking needs you", "broken stopped at an error", "busy has finished"]
        told.append("denied has finished")
        eventually(lambda: sorted(titles(receiver)), equals=told)

        (hit,) = client.search("kumquat", kind="answer")
        idle = client.session(hit["sessionId"])
        assert (idle["status"], idle["scheduleId"]) == ("archived", client.schedules()[0]["id"])
        assert client.task(idle["taskId"])["finalAnswer"] == "Every kumquat is current."
        client.restore(idle["id"])
        assert not shepherd.reaches(idle, "idle/ready")["quiet"]
        assert sorted(titles(receiver)) == told


def test_a_schedule_keeps_its_variables_and_follows_its_repo(stage):
    with receiving() as receiver:
        shepherd = stage.serve(SHEPHERD_WEBHOOK_URL=receiver.url)
        env = shepherd.env | {"FLAVOUR": "plum"}
        shepherd.allow_all_commands()
        prompt = f"Go. {script(bash('echo $FLAVOUR > flavour'))}"
        how = {"name": "jam", "permissionMode": "manual", "env": env}
        schedule = shepherd.client.add_schedule(shepherd.repo, prompt, "0 0 29 2 *", **how)
        moved = shepherd.repo.rename(shepherd.repo.with_name("moved"))

        (unused := shepherd.home.environments / "unused.json").touch()
        for path in shepherd.home.environments.iterdir():
            os.utime(path, (0, 0))
        shepherd.server_prefix = [sys.executable, "-c", WITH_NO_WAIT]

        client = restart_with(shepherd, next_run_at=now_ms())
        eventually(unused.exists, equals=False)
        eventually(lambda: titles(receiver), equals=['The schedule "jam" could not run'])
        assert "shepherd relocate" in only(client)["lastRun"]["note"]
        assert client.change_schedule(schedule["id"], paused=True)["nextRunAt"] is None

    shepherd.trust(moved)
    shepherd.cli("relocate", "--from", shepherd.repo, cwd=moved)
    client.run_schedule(schedule["id"])
    eventually(lambda: only(client)["lastRun"]["outcome"], equals="done")
    (session,) = client.sessions()
    assert "+plum" in shepherd.cli("diff", session["id"], cwd=moved)
