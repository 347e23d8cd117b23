"""What was written for or by an earlier Shepherd keeps working."""

import copy
import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from shepherd.domain.forges import TakenIssue
from shepherd.domain.pulls import PullRecord
from shepherd.server.app import create_app
from shepherd.store import facts, forges
from shepherd.store.database import Database
from shepherd.store.migrations import MIGRATIONS
from tests.formats.breaking import breaking_changes
from tests.formats.renew import SNAPSHOT, dump_of


def schema_of(db):
    rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL")
    return {name: " ".join(sql.split()) for name, sql in rows}


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_database_of_each_format_is_served(stage, version):
    stage.home.create()
    with closing(sqlite3.connect(stage.home.database)) as db:
        db.executescript(dump_of(version).read_text("utf-8"))
        with closing(sqlite3.connect(":memory:")) as fresh:
            fresh.executescript("".join(MIGRATIONS[:version]))
            assert schema_of(db) == schema_of(fresh), (
                "A released migration never changes. Add another or, if this one is not "
                "released, run `python -m tests.formats.renew database`."
            )

    client = stage.serve().client

    landed, asking = client.sessions(archived=True)
    assert (landed["name"], landed["status"]) == ("landed", "archived")
    assert stage.prompts(landed)[-1].strip() == "Thanks"
    assert [message["state"] for message in client.messages(landed["id"])] == ["delivered"]
    assert client.session_usage(landed["id"])["messageCount"] == 3
    assert [task["state"] for task in client.tasks()] == ["done", "waiting"]
    assert [landing["state"] for landing in client.call("GET", "/api/landings")] == ["landed"]
    assert [request["input"] for request in client.requests()] == [{"command": "ls"}]
    assert client.requests()[0]["display"]["command"] == "ls"
    events = stage.events(landed)
    assert [event["kind"] for event in events[1:4]] == ["prompt", "tool-started", "request"]
    assert events[-2]["display"]["ending"] == "finished"
    assert client.event(landed["id"], 3)["display"]["call"]["type"] == "command"
    assert len(client.devices()) == 1
    assert stage.frames(landed, "session:archived")
    stage.post_hook(asking, "Stop")
    assert [event["seq"] for event in stage.events(asking)] == [1, 2]


def test_pull_requests_and_issues_of_an_earlier_format_move_to_their_own_tables(tmp_path):
    pull = PullRecord(number=7)
    issue = TakenIssue(repo_path="/shop", number=3, title="Greet people", task_id="a-task")
    with closing(sqlite3.connect(tmp_path / "shepherd.db")) as old:
        old.executescript(dump_of(1).read_text("utf-8"))
        for name, record in (("pull a-session", pull), ("issue forge.example 12", issue)):
            old.execute("INSERT INTO facts VALUES (?, ?)", (name, msgspec.json.encode(record)))
        old.commit()

    with closing(Database(tmp_path / "shepherd.db")) as db:
        assert forges.pulls(db) == {"a-session": pull}
        assert forges.issues(db) == {"forge.example 12": issue}
        assert facts.get(db, "backlog paused", None) is True


def test_the_api_breaks_no_client_of_its_snapshot():
    found = breaking_changes(json.loads(SNAPSHOT.read_text()), create_app().openapi())
    assert found == [], "If that is meant, run `python -m tests.formats.renew openapi`."


TEXT, SESSION, NEW = {"type": "string"}, "Session properties", "NewSession properties"


@pytest.mark.parametrize(
    ("where", "value", "complaint"),
    [
        (f"{SESSION} added", TEXT, None),
        (f"{NEW} added", TEXT, None),
        (f"{NEW} model", {}, None),
        (f"{SESSION} branch", TEXT, None),
        (f"{SESSION} status enum", lambda values: [*values, "added"], None),
        ("/api/added", {"get": {}}, None),
        ("/api/halt", None, "POST /api/halt is gone"),
        ("/api/health get security", None, "now needs a token"),
        ("/api/sessions post responses 201", None, "201 application/json is gone"),
        ("/api/sessions get parameters", [], "query archived is gone"),
        (f"{SESSION} branch", None, "branch is gone"),
        (f"{SESSION} createdAt", TEXT, "createdAt has another type"),
        (f"{SESSION} name", {"anyOf": [TEXT, {"type": "null"}]}, "name has another type"),
        (f"{SESSION} status enum", ["running"], "status no longer has 'blocked'"),
        ("Session required", [], "id is now optional"),
        ("NewSession required", ["model"], "model is now required"),
        (f"{NEW} prompt", TEXT, "prompt has another type"),
        (f"{NEW} prompt anyOf 0 maxLength", 10, "prompt takes less"),
    ],
)
def test_a_breaking_change_is_told_from_an_addition(where, value, complaint):
    old = json.loads(SNAPSHOT.read_text())
    new = copy.deepcopy(old)
    *steps, last = (int(step) if step == "0" else step for step in where.split())
    part = new["paths"] if where.startswith("/") else new["components"]["schemas"]
    for step in steps:
        part = part[step]
    if value is None:
        del part[last]
    else:
        part[last] = value(part[last]) if callable(value) else value

    found = breaking_changes(old, new)

    assert any(complaint in line for line in found) if complaint else found == []
