import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from shepherd.client import ApiError, Client
from shepherd.demo.scripted_model import bash, script
from shepherd.home import Home
from tests.harness import eventually


def reconnect(shepherd):
    shepherd.client.close()
    shepherd.client = Client(home=shepherd.home.path)
    return shepherd.client


def test_going_back_keeps_every_agent_and_repeats_nothing(shepherd):
    client, file = shepherd.client, shepherd.folder / "backup.tar.gz"
    early = shepherd.start(bash("touch first"), name="early")
    archived_since = client.create_external_session("archived-since")
    answered = shepherd.request_of(early)
    message = client.send(early["id"], "Only once.")
    client.set_repo_config(shepherd.repo, {"model": "before"})
    client.pause_backlog()
    client.add_task(shepherd.repo, "Later")
    shepherd.http("POST", "/api/sign-in", json={"code": client.sign_in_link()["code"]})
    assert client.devices()

    assert "Wrote" in shepherd.cli("backup", file)

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "there already" in shepherd.cli("backup", file, code=1)
    client.answer(answered["id"], "allow")
    eventually(lambda: shepherd.message(early, message)["state"], equals="delivered")
    shepherd.reaches(early, "done/finished")
    client.set_repo_config(shepherd.repo, {})
    client.archive(archived_since["id"])
    late = shepherd.start(bash("touch late"), name="late")
    used_ids = {answered["id"], shepherd.request_of(late)["id"]}
    agents = [shepherd.processes(session) for session in (early, late)]
    seq = client.call("GET", "/api/stream")["seq"]

    assert "With --yes" in shepherd.cli("recover", file, code=1)
    said = shepherd.cli("recover", file, "--yes")

    client = reconnect(shepherd)
    assert "Kept as they are now: archived-since, late." in said
    assert client.repo_config(shepherd.repo)["model"] == "before"
    assert client.devices() == []
    assert shepherd.status(archived_since) == "archived/archived"
    assert shepherd.message(early, message)["state"] == "failed"
    with client.events(after=seq) as stream:
        assert stream.next(30)["event"] == "resync"
    shepherd.reaches(early, "done/finished")
    request = shepherd.request_of(late)
    assert request["id"] not in used_ids
    client.answer(request["id"], "allow")
    shepherd.reaches(late, "done/finished")
    assert Path(late["worktreePath"], "late").exists()
    shepherd.deliver(early, script({"say": "Still here"}))
    assert sum("Only once" in prompt for prompt in shepherd.prompts(early)) == 1
    assert [shepherd.processes(session) for session in (early, late)] == agents
    (replaced,) = (item["path"] for item in client.cleanup_preview()["keep"])
    with closing(sqlite3.connect(Path(replaced, "shepherd.db"))) as db:
        assert db.execute("SELECT count(*) FROM devices").fetchone() == (1,)


def test_a_backup_and_a_new_clone_bring_work_back_on_another_machine(shepherd):
    origin, backups = shepherd.folder / "origin", shepherd.folder / "backups"
    (shepherd.repo / "large").write_bytes(os.urandom(1_000_000))
    shepherd.git(shepherd.repo, "add", "large")
    shepherd.git(shepherd.repo, "commit", "--quiet", "-m", "Pushed")
    shepherd.git(shepherd.folder, "clone", "--quiet", "--bare", shepherd.repo, origin)
    shepherd.git(shepherd.repo, "remote", "add", "--fetch", "origin", origin)
    shepherd.home.config_file.write_text("trash_days = 3\n")
    session = shepherd.start()
    Path(session["worktreePath"], "work").write_text("Not committed")
    backups.mkdir()
    shepherd.cli("backup", backups)
    (file,) = backups.iterdir()
    assert file.stat().st_size < 100_000

    shepherd.cli("stop")
    shepherd.end_agents()
    for folder in (shepherd.home.path, shepherd.repo):
        shutil.rmtree(folder)
    shepherd.home = Home(shepherd.folder / "another state")
    shepherd.env["SHEPHERD_HOME"] = str(shepherd.home.path)
    assert "Clone or fetch" in shepherd.cli("recover", file, "-y", cwd=shepherd.folder)
    shepherd.git(shepherd.folder, "clone", "--quiet", "--no-local", origin, shepherd.repo)
    assert "workspaces are gone" in shepherd.cli("recover", file, "-y")
    restored = shepherd.serve().client.restore(session["id"])

    assert Path(restored["worktreePath"]).is_relative_to(shepherd.home.path)
    assert Path(restored["worktreePath"], "work").read_text() == "Not committed"
    assert shepherd.home.config_file.read_text() == "trash_days = 3\n"


def test_a_bad_database_or_backup_is_refused_with_the_remedy_and_left_as_it_is(shepherd):
    database, file = shepherd.home.database, shepherd.folder / "backup"
    session = shepherd.client.create_external_session("kept")
    shepherd.post_hook(session, "Stop")
    shepherd.cli("backup", file)
    good, bad = file.read_bytes(), shepherd.folder / "bad"
    for content in (b"", b"text", good[:-4], good[:-8] + bytes(8), database.read_bytes()):
        bad.write_bytes(content)
        assert "is no backup" in shepherd.cli("recover", bad, "--yes", code=1)
    assert shepherd.server.poll() is None
    shepherd.cli("stop")
    sound = database.read_bytes()

    def after(sql):
        database.write_bytes(sound)
        with closing(sqlite3.connect(database)) as db, db:
            db.execute(sql)
        return database.read_bytes()

    for content, cause in (
        (after("PRAGMA user_version = 99"), "newer Shepherd"),
        (after("UPDATE session_records SET record = x'7b'"), "damaged"),
        (b"", "damaged"),
        (sound[: len(sound) // 2], "damaged"),
        (sound[:12_288] + b"\xff" * 8_192 + sound[20_480:], "damaged"),
    ):
        database.write_bytes(content)
        said = shepherd.cli("serve", code=1)
        assert cause in said
        assert "shepherd recover" in said
        assert database.read_bytes() == content
    assert "damaged" in shepherd.cli("backup", shepherd.folder / "of-damage", code=1)

    shepherd.cli("recover", file, "--yes")
    assert [event["event"] for event in shepherd.serve().events(session)] == ["Stop"]
    with pytest.raises(ApiError, match="already named"):
        shepherd.client.create_external_session("kept")
