"""Search, through a real server."""

import json
import sqlite3
from contextlib import closing

import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash, script
from shepherd.search.index import Index
from tests.formats.renew import dump_of
from tests.harness import eventually, files_holding


def found(client, *query, **filters):
    return [(hit["kind"], hit["snippet"]) for hit in client.search(*query, **filters)]


def names(client, **filters):
    return [hit["sessionName"] for hit in client.search(**filters)]


def lose_the_index(shepherd):
    shepherd.crash()
    for path in shepherd.home.path.glob("search.db*"):
        path.write_bytes(b"damaged " * 1_000)
    return shepherd.serve().client


def test_the_agent_that_changed_a_file_is_found_after_it_has_landed(shepherd):
    client, repo = shepherd.client, shepherd.repo
    shepherd.allow_all_commands()
    make = "mkdir src; echo 1 > src/a.py; git add src; git commit -qm A; echo 2 > src/b.py"
    writer = shepherd.start(bash(make), {"say": "The zebra is fed."}, name="writer")
    merger = shepherd.start(name="merger")
    shepherd.reaches(writer, "done/finished")
    assert found(client, file="src/a.py") == [("file", "src/a.py")]
    assert found(client, "zebra", kind="answer") == [("answer", "The zebra is fed.")]
    assert [kind for kind, _ in found(client, "mkdir")] == ["command", "prompt"]

    client.call("POST", f"/api/sessions/{writer['id']}/land")
    eventually(lambda: client.landings()[0]["state"], equals="landed")
    client.archive(writer["id"])
    shepherd.deliver(merger, script(bash("git merge main; touch src/c.py src-other")))
    eventually(lambda: names(client, file="src/c.py"), equals=["merger"])

    assert names(client, file=f"{merger['worktreePath']}/src/b.py") == ["writer"]
    check_files(client, repo)
    check_files(client := lose_the_index(shepherd), repo)
    for folder, path in (
        (repo / "src", "a.py"),
        (repo / "src", "src/a.py"),
        (repo.parent, "src/a.py"),
    ):
        (row,) = shepherd.cli("search", "--file", path, cwd=folder).splitlines()[1:]
        assert row.startswith("writer (archived)")
    assert "No agent has changed" in shepherd.cli("search", "--file", "README.md")
    assert "not closed" in shepherd.cli("search", '"zebra', code=1)
    (hit,) = json.loads(shepherd.cli("search", "zebra", "--kind", "answer", "--json"))
    assert (hit["sessionId"], hit["repoPath"], hit["archived"]) == (writer["id"], str(repo), True)
    assert client.event(writer["id"], hit["seq"])["display"]["text"] == hit["snippet"]
    assert found(client, "zebra", file="src/c.py") == []


def check_files(client, repo):
    assert names(client, file=repo / "src/a.py") == names(client, file="src/b.py") == ["writer"]
    assert names(client, file=repo.parent) == ["merger", "writer"]
    assert found(client, file="src/") == [("file", "src/c.py"), ("file", "src/b.py and 1 more")]
    assert names(client, file="/elsewhere/src/a.py") == names(client, file="sr") == []


def test_hooks_are_found_at_once_and_go_when_they_are_removed(stage):
    shepherd = stage.serve(SHEPHERD_MAX_EVENTS_PER_SESSION="100")
    client = shepherd.client
    here, there = (
        client.call("POST", "/api/sessions", {"external": True, "name": name, "repoPath": path})
        for name, path in (("here", str(shepherd.repo)), ("there", "/there"))
    )
    shepherd.post_hook(here, "UserPromptSubmit", prompt="filler " * 3_000 + "aardvark")
    shepherd.post_hook(there, "Stop", last_assistant_message="An aardvark and a quokka.")
    for event, path in (("PostToolUse", "made.py"), ("PreToolUse", "denied.py")):
        given = {"file_path": f"/there/{path}", "content": ""}
        shepherd.post_hook(there, event, tool_name="Write", tool_input=given)
    assert names(client, query="aardvark") == ["there", "here"]
    assert names(client, query="aardvark", repo_path=shepherd.repo, limit=1) == ["here"]
    assert found(client, file="/there") == found(client, file="made.py") != []
    assert client.search_status() == {"complete": True, "sessionsLeft": 0}
    with pytest.raises(ApiError, match="nothing to search for"):
        client.search(" ")

    for n in range(100):
        call = {"tool_name": "Bash", "tool_input": {"command": f"echo {n % 2}"}}
        hook = {"session_id": "conversation", "hook_event_name": "PreToolUse", **call}
        client.call("POST", f"/api/sessions/{here['id']}/hooks", hook)
    assert found(client, "echo") == [("command", "echo 1"), ("command", "echo 0")]
    client.archive(there["id"])
    shepherd.cli("gc", "--discard", "there", "--yes")
    shepherd.cli("gc", "--yes")

    assert found(client, "aardvark OR quokka") == []
    assert len(found(client, "echo")) == 2
    for word in ("aardvark", "quokka"):
        assert [
            path for path in files_holding(shepherd.home.path, word) if "search.db" in path
        ] == []


def test_what_the_first_release_stored_is_found(stage):
    stage.home.create()
    with closing(sqlite3.connect(stage.home.database)) as db:
        db.executescript(dump_of(1).read_text("utf-8"))
    client = stage.serve().client
    assert found(client, "thanks") == [("prompt", "Thanks")]
    assert found(client, "touch note", kind="command") == [("command", "touch note")]
    assert client.search_status()["complete"]


@pytest.mark.extended
def test_a_long_history_is_indexed_in_the_background_and_across_a_kill(shepherd):
    old, new = map(shepherd.client.create_external_session, ("old", "new"))
    shepherd.post_hook(old, "UserPromptSubmit", prompt="step0")
    shepherd.crash()
    with closing(sqlite3.connect(shepherd.home.database)) as db, db:
        (first,) = db.execute("SELECT listed FROM events").fetchone()
        copies = (first.replace(b"step0", b"step%d" % n) for n in range(1, 100_000))
        rows = ((old["id"], seq, listed) for seq, listed in enumerate(copies, 2))
        db.executemany("INSERT INTO events VALUES (?, ?, ?, NULL)", rows)
        counted = """CAST(json_set(CAST(record AS TEXT), '$.event_count', 100000) AS BLOB)"""
        db.execute(f"UPDATE session_records SET record = {counted} WHERE id = ?", [old["id"]])

    client = shepherd.serve().client
    shepherd.post_hook(new, "UserPromptSubmit", prompt="Feed the wombat")
    eventually(lambda: names(client, query='wombat OR "step2000"'), equals=["new", "old"])
    assert client.search_status() == {"complete": False, "sessionsLeft": 1}
    shepherd.crash()
    with closing(Index(shepherd.home.search_index)) as index:
        assert 2_000 < index.progress()[old["id"]].events < 100_000

    client = shepherd.serve().client
    eventually(client.search_status, equals={"complete": True, "sessionsLeft": 0})
    assert len(client.search("step9999")) == 11
