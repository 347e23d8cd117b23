"""Where a workspace is made, and where in it the agent runs."""

import json
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from shepherd.home import Home
from tests.harness import eventually
from tests.shipyard import Shipyard


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_an_agent_runs_in_the_sub_folder_that_it_was_started_from(shepherd, yard, profile):
    shepherd.allow_all_commands()
    yard.commit({"packages/web/CLAUDE.md": "Mind the web package.\n"})
    yard.configure(setup="pwd > setup.log", test="test -e packages/web/made")
    session = shepherd.start_in(profile, bash("pwd > made"), repo=yard.repo / "packages/web")
    session = shepherd.reaches(session, "done/finished")
    top = Path(session["worktreePath"])

    assert (session["repoPath"], session["subfolder"]) == (str(yard.repo), "packages/web")
    assert (top / "setup.log").read_text() == f"{top}\n"
    assert (top / "packages/web/made").read_text() == f"{top}/packages/web\n"
    assert shepherd.model_heard("Mind the web package.")
    yard.land(session)

    shepherd.client.archive(session["id"])
    trashed = shepherd.home.work.trash / session["id"] / "files"
    (trashed / "packages").rename(trashed / "renamed")
    shepherd.client.restore(session["id"])
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == session["claudeSessionId"]
    assert shepherd.run_in(session, "pwd") == f"{top}/packages/web\n"


def test_a_task_keeps_its_sub_folder_and_one_that_the_base_lacks_is_named(shepherd, yard):
    yard.commit({"app/.claude/settings.json": json.dumps({"disableAllHooks": True})})
    (yard.repo / "new").mkdir()

    said = shepherd.cli("new", "--name", "top", cwd=yard.repo / "new")
    shepherd.cli("backlog", "add", "--name", "below", "Say hello.", cwd=yard.repo / "app")

    assert "main has no folder new, so the agent runs at the top" in said
    assert shepherd.client.find("top")["subfolder"] is None
    [below] = eventually(lambda: [s for s in shepherd.client.sessions() if s["taskId"]])
    assert below["subfolder"] == "app"
    note = shepherd.reaches(below, "done/finished")["statusNote"]
    assert "app/.claude/settings.json turns hooks off" in note


def test_new_workspaces_avoid_a_space_and_existing_ones_stay(stage):
    first = {"SHEPHERD_HOME": str(stage.folder / "not made yet")}
    assert ".shepherd-work" in stage.cli("doctor", env=first)
    stage.home = Home(stage.folder / "Application Support/shepherd")
    stage.home.create()
    (link := stage.home.path / "work").symlink_to(stage.home.path)  # As an earlier release did.
    shepherd = stage.serve(SHEPHERD_HOME=str(stage.home.path), SHEPHERD_TRASH_DAYS="0")
    shepherd.allow_all_commands()
    yard = Shipyard(shepherd)
    yard.configure(test='test "$PWD" = "$(echo $PWD | tr -d " ")"')
    assert "the space in that path" in shepherd.cli("doctor")

    def start_both(name):
        work = bash(f"touch {name}.txt kept.log")
        started = [shepherd.start_in(profile, work) for profile in ("trusted", "autonomous")]
        return [shepherd.reaches(session, "done/finished") for session in started]

    old = start_both("old")
    shepherd.crash()
    link.unlink()
    shepherd.serve()
    new = start_both("new")

    assert [" " in session["worktreePath"] for session in (*old, *new)] == [True] * 2 + [False] * 2
    others = " ".join(f"'{s['worktreePath']}'" for s in (*old, new[0]))
    assert shepherd.run_in(new[1], f"ls -d {others} 2>/dev/null") == ""
    for session in (old[1], new[1]):
        shepherd.client.archive(session["id"])
        shepherd.client.restore(session["id"])
        assert shepherd.run_in(session, "ls kept.log") == "kept.log\n"
    for session in (old[0], new[0]):
        yard.land(session)
    for session in (*old, *new):
        shepherd.client.archive(session["id"])
    shepherd.client.clean_up([], discard=[session["id"] for session in (*old, *new)])
    parts = [part for work in stage.home.work_folders for part in work.parts]
    assert [path for part in parts for path in part.iterdir()] == []
