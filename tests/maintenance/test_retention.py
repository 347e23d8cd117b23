import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import script
from tests.harness import eventually

AT_ONCE = {"SHEPHERD_RETENTION_DAYS": "1e-9", "SHEPHERD_TRASH_DAYS": "0"}
WITH_NO_WAIT = """
import sys
from shepherd.cli.main import main
from shepherd.maintenance import cleanup

cleanup._FIRST_AFTER_S, sys.argv[1:] = 0, ["serve"]
main()
"""


def pins(shepherd):
    return shepherd.git(shepherd.repo, "for-each-ref", "--format=%(refname)", "refs/shepherd")


def rows(shepherd):
    with closing(sqlite3.connect(shepherd.home.database)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        counts = {t: db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for (t,) in tables}
    return {table: count for table, count in counts.items() if count}


def test_old_sessions_go_but_for_their_cost_and_unlanded_work_goes_only_when_named(stage):
    shepherd = stage.serve(**AT_ONCE)
    client, home = shepherd.client, shepherd.home
    task = client.add_task(shepherd.repo, script({"say": "Done"}), sandbox_profile="standard")
    unlanded = shepherd.start(name="unlanded")
    Path(unlanded["worktreePath"], "work").write_text("Mine")
    eventually(lambda: client.tasks()[0]["state"], equals="done")
    landed = client.session(client.tasks()[0]["sessionId"])
    shepherd.deliver(landed, script({"say": "Again"}))
    for text in ("First", "Second"):
        Path(landed["worktreePath"], "landed").write_text(text)
        client.call("POST", f"/api/sessions/{landed['id']}/land")
        eventually(lambda: client.call("GET", "/api/landings")[-1]["state"], equals="landed")
    eventually(lambda: client.usage()["messageCount"], equals=2)
    spent = client.usage()
    client.pause_backlog()
    follower = client.add_task(shepherd.repo, "Go on", after=[task["id"]])
    shepherd.git(shepherd.repo, "update-ref", "refs/shepherd/snapshots/unknown", "HEAD")

    assert "not archived" in shepherd.cli("gc", "--discard", "unlanded", "--yes", code=1)
    for session in (landed, unlanded):
        client.archive(session["id"])
    said = shepherd.cli("gc", "--yes")
    assert 'The task "Go on" starts from the work' in said
    assert "unlanded has work that main lacks" in said
    assert len(client.sessions(archived=True)) == 2
    assert len(client.call("GET", "/api/landings")) == pins(shepherd).count("/landings/") == 1

    client.cancel_task(follower["id"])
    assert "Nothing was removed" in shepherd.cli("gc")
    assert "Removed 1." in shepherd.cli("gc", "--yes")
    assert pins(shepherd).split() == sorted(
        f"refs/shepherd/snapshots/{owner}" for owner in (unlanded["id"], "unknown")
    )
    assert client.tasks() == client.call("GET", "/api/landings") == []
    assert shepherd.frames(landed, "session:removed") == [{"id": landed["id"]}]
    assert client.usage() | {"bySession": None} == spent | {"bySession": None}
    assert "total" in shepherd.cli("usage", "--by", "session")
    client.restore(unlanded["id"])
    assert Path(unlanded["worktreePath"], "work").read_text() == "Mine"

    client.archive(unlanded["id"])
    (stray_folder := home.work.workspaces / "forgotten").mkdir()
    strays = [i["path"] for i in client.cleanup_preview()["keep"] if i["kind"] == "stray"]
    assert strays == [f"{shepherd.repo}:refs/shepherd/*/unknown", str(stray_folder)]
    with pytest.raises(ApiError, match="nor an orphan"):
        client.clean_up([], discard=[unlanded["id"], str(shepherd.repo)])
    assert "With --yes" in shepherd.cli("gc", "--discard", "unlanded", code=1)
    shepherd.cli("gc", "--yes", *(f"--discard={name}" for name in ("unlanded", *strays)))

    assert pins(shepherd) == ""
    folders = (home.runs, home.work.sandboxes, home.work.trash, home.work.workspaces)
    assert [path for folder in folders for path in folder.iterdir()] == []
    assert rows(shepherd).keys() <= {"facts", "frames", "usage_sums", "usage_messages"}
    assert shepherd.git(shepherd.repo, "branch", "--list", unlanded["branch"])


def test_history_is_trimmed_by_count_and_by_age_and_the_file_shrinks(stage):
    shepherd = stage.serve(SHEPHERD_MAX_EVENTS_PER_SESSION="100")
    busy, old = (shepherd.client.create_external_session(name) for name in ("busy", "old"))
    for session, count in ((busy, 350), (old, 20)):
        for _ in range(count):
            body = {"session_id": "c", "hook_event_name": "Custom", "text": os.urandom(900).hex()}
            shepherd.client.call("POST", f"/api/sessions/{session['id']}/hooks", body)
    shepherd.cli("stop")
    images = shepherd.home.runs / old["id"] / "images"
    images.mkdir()
    for name, at in (("old.png", 1_000), ("new.png", None)):
        (images / name).touch()
        os.utime(images / name, at and (at, at))
    with closing(sqlite3.connect(shepherd.home.database)) as db, db:
        db.execute(
            "UPDATE events SET listed = CAST(json_set(CAST(listed AS TEXT), '$.receivedAt', seq) "
            "AS BLOB) WHERE session_id = ? AND seq <= 7",
            [old["id"]],
        )
        for name, state in (("settled", "delivered"), ("waits", "queued")):
            record = {"id": name, "session_id": busy["id"], "text": "", "created_at": 1}
            row = (name, busy["id"], state, json.dumps(record | {"state": state}).encode())
            db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
        closed = [(f"r{number}", old["id"]) for number in range(1_300)]
        db.executemany("INSERT INTO requests VALUES (?, ?, NULL)", closed)
        counted = [(day, "gone", "", "model", day) for day in ("2001-01-01", "2999-01-01")]
        db.executemany(
            "INSERT INTO usage_messages VALUES (?, ?, ?, ?, ?, 0, 1, 1, 1, 1, 1)", counted
        )
    size = shepherd.home.database.stat().st_size
    shepherd.serve()

    plan = json.loads(shepherd.cli("gc", "--yes", "--json"))

    assert plan["oldEvents"] == 257
    assert plan["sizes"]["database"] >= size
    assert [event["seq"] for event in shepherd.events(busy)] == list(range(251, 351))
    assert [event["seq"] for event in shepherd.events(old)] == list(range(8, 21))
    assert [image.name for image in images.iterdir()] == ["new.png"]
    left = rows(shepherd)
    assert (left["requests"], left["usage_messages"], left["usage_sums"]) == (1_000, 1, 2)
    assert [message["id"] for message in shepherd.client.messages(busy["id"])] == ["waits"]
    eventually(lambda: shepherd.home.database.stat().st_size < size * 0.7)


def test_the_server_cleans_up_by_itself(shepherd):
    gone, open_ = (shepherd.client.create_external_session(name) for name in ("gone", "open"))
    shepherd.post_hook(open_, "Stop")
    shepherd.client.archive(gone["id"])
    shepherd.http("POST", "/api/sign-in", json={"code": shepherd.client.sign_in_link()["code"]})
    shepherd.cli("stop")

    shepherd.server_prefix = [sys.executable, "-c", WITH_NO_WAIT]
    client = shepherd.serve(**AT_ONCE).client

    eventually(client.devices, equals=[])
    assert [session["name"] for session in client.sessions(archived=True)] == ["open"]
    assert shepherd.events(open_) == []
