"""Writes the kept formats anew: `python -m tests.formats.renew [openapi] [database]`.

The database is that of the newest format, from a real run. Those of older formats never change.
"""

import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from shepherd.demo.scripted_model import bash, script
from shepherd.server.app import create_app
from shepherd.store.migrations import MIGRATIONS
from tests.harness import Shepherd, eventually

FOLDER = Path(__file__).parent
SNAPSHOT = FOLDER / "openapi.json"
NOWHERE = "/nonexistent"


def dump_of(version):
    return FOLDER / f"database-{version}.sql"


def openapi():
    SNAPSHOT.write_text(_laid_out(create_app().openapi()) + "\n")


def _laid_out(value, indent=""):
    """Return JSON with as much on each line as fits, which keeps its diffs short."""
    flat, inner = json.dumps(value, sort_keys=True), indent + " "
    if len(flat) <= 160 or not isinstance(value, dict):
        return flat
    lines = (f"{inner}{json.dumps(key)}: {_laid_out(value[key], inner)}" for key in sorted(value))
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def database():
    with Shepherd() as stage:
        _use(stage.serve())
        stage.cli("stop")
        with closing(sqlite3.connect(stage.home.database)) as db:
            text = "\n".join(_statements(db)).replace(str(stage.folder), NOWHERE)
        # Claude Code names a folder after the workspace's path.
        text = text.replace(re.sub("[^a-zA-Z0-9]", "-", str(stage.folder)), "-nonexistent")
    dump_of(len(MIGRATIONS)).write_text(text + "\n", "utf-8")


def _use(shepherd):
    """Leave something in each table, but no agent and no task that a server would take up."""
    client, repo = shepherd.client, shepherd.repo
    client.set_repo_config(repo, {"maxAgents": 2})
    client.add_task(repo, f"Add a note. {script(bash('touch note'))}", permission_mode="manual")
    request = eventually(client.requests)[0]
    client.answer(request["id"], "allow")
    eventually(lambda: client.tasks()[0]["state"], equals="done")
    session = client.rename(request["sessionId"], "landed")
    shepherd.deliver(session, "Thanks")
    shepherd.reaches(session, "done/finished")
    client.call("POST", f"/api/sessions/{session['id']}/land")
    eventually(lambda: client.call("GET", "/api/landings")[0]["state"], equals="landed")
    eventually(lambda: client.usage()["messageCount"], equals=3)
    client.archive(session["id"])
    client.pause_backlog()
    client.add_task(repo, "Still to do", idempotency_key="still-to-do")
    client.add_schedule(repo, "Every night", "@daily", paused=True)
    asking = client.create_external_session("asking")
    shepherd.post_hook(asking, "PermissionRequest", tool_name="Bash", tool_input={"command": "ls"})
    shepherd.http("POST", "/api/sign-in", json={"code": client.sign_in_link()["code"]})


def _statements(db):
    """Unlike SQLite's own dump, this spells out the JSON in blobs."""

    def literal(value):
        try:
            text = value.decode() if isinstance(value, bytes) else None
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            return db.execute("SELECT quote(?)", [value]).fetchone()[0]
        return f"CAST({literal(text)} AS BLOB)"

    yield "-- Written by `python -m tests.formats.renew database`."
    yield f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]};"
    listed = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL"
    for kind, name, sql in db.execute(f"{listed} ORDER BY type = 'trigger', rowid").fetchall():
        yield f"{sql};"
        for row in db.execute(f"SELECT * FROM {name}").fetchall() if kind == "table" else ():
            yield f"INSERT INTO {name} VALUES ({', '.join(map(literal, row))});"


if __name__ == "__main__":
    for write in (openapi, database):
        if write.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            write()
