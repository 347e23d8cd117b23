"""One bad record or one failing loop stops nothing else, and the health check tells of it."""

import os
import sqlite3
from contextlib import closing, contextmanager, suppress

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import script
from tests.harness import eventually

LATIN_1 = os.fsdecode(b"caf\xe9")


def sql(shepherd, statement):
    with closing(sqlite3.connect(shepherd.home.database, isolation_level=None, timeout=60)) as db:
        db.execute(statement)


@contextmanager
def refusing(shepherd, change):
    sql(shepherd, f"CREATE TRIGGER bad BEFORE {change} BEGIN SELECT raise(FAIL, 'bad row'); END")
    yield
    sql(shepherd, "DROP TRIGGER bad")


def failing(shepherd):
    response = shepherd.http("GET", "/api/health", token=None)
    assert response.status_code == (200 if response.json()["ok"] else 503)
    return response.json().get("failing", [])


def test_a_failed_store_shows_in_the_health_check_until_it_can_be_written_again(shepherd):
    session = shepherd.client.create_external_session("outside")
    with refusing(shepherd, "UPDATE ON session_records"):
        sql(shepherd, "CREATE TRIGGER f BEFORE INSERT ON facts BEGIN SELECT raise(FAIL, 'no'); END")
        with pytest.raises(ApiError, match="bad row"):
            shepherd.client.rename(session["id"], "other")

        assert failing(shepherd) == ["store"]
        assert not shepherd.client.health()
        assert 'shepherd_healthy{part="store"} 0' in shepherd.http("GET", "/metrics").text
        assert "store: Could not write to the database" in shepherd.cli("doctor", code=1)
        sql(shepherd, "DROP TRIGGER f")

    eventually(shepherd.client.health)


def test_a_session_that_cannot_be_stored_does_not_stop_the_others_and_loses_nothing(shepherd):
    bad, good = shepherd.start(name="bad"), shepherd.start(name="good")
    for session in (bad, good):
        shepherd.reaches(session, "idle/ready")

    with refusing(shepherd, f"UPDATE ON session_records WHEN new.id = '{bad['id']}'"):
        shepherd.press(bad, "-l", "Hello there.")
        shepherd.shows(bad, "Hello there.")
        shepherd.press(bad, "Enter")
        eventually(lambda: "sessions" in failing(shepherd))
        assert "bad row" in shepherd.fresh(bad)["statusNote"]
        shepherd.deliver(good, script({"say": "Done."}))
        assert shepherd.reaches(good, "done/finished")["statusNote"] is None

    shepherd.reaches(bad, "done/finished")
    assert shepherd.prompts(bad) == ["Hello there."]


def test_a_loop_that_raises_shows_in_the_health_check_and_goes_on_afterwards(stage):
    shepherd = stage.serve(SHEPHERD_FORGE_POLL_S="0.2")

    sql(shepherd, "ALTER TABLE pull_requests RENAME TO hidden")
    eventually(lambda: "pull requests" in failing(shepherd))
    assert "no such table" not in shepherd.http("GET", "/api/health", token=None).text
    assert "pull requests: OperationalError: no such table" in shepherd.cli("doctor", code=1)
    sql(shepherd, "ALTER TABLE hidden RENAME TO pull_requests")

    eventually(shepherd.client.health)
    assert "Traceback" in shepherd.home.log_file.read_text()
    shepherd.home.log_file.write_text("")  # The fixture allows no traceback.


def test_an_included_file_with_a_latin_1_name_does_not_stop_all_writes(shepherd):
    files = {".gitignore": "*.env\n", ".worktreeinclude": "*.env\n"}
    repo = shepherd.trusted_repo("odd", files)
    (repo / f"{LATIN_1}.env").write_text("SECRET=1\n")

    with suppress(ApiError):
        shepherd.start(repo=repo)

    shepherd.client.create_external_session("outside")
    shepherd.crash()
    assert shepherd.serve().client.find("outside")


def test_a_repo_or_branch_whose_name_is_not_utf_8_is_refused_with_the_remedy(shepherd):
    link = shepherd.folder / "link"
    link.symlink_to(shepherd.make_repo(LATIN_1, {"a": "a\n"}))
    shepherd.git(shepherd.repo, "switch", "--quiet", "--create", LATIN_1)

    for repo, remedy in ((link, "Rename that folder"), (shepherd.repo, "Rename the branch")):
        with pytest.raises(ApiError, match=remedy):
            shepherd.start(repo=repo)
        with pytest.raises(ApiError, match=remedy):
            shepherd.client.add_task(repo, "Hello there.")

    listed = shepherd.client.call("GET", "/api/repos/branches", repo=str(shepherd.repo))
    assert listed["branches"] == ["main"]
    assert shepherd.client.sessions(archived=True) == []
    assert shepherd.client.health()
