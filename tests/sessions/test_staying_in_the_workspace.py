"""Claude Code's own worktrees would take the work to where no snapshot sees it."""

from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash, subagent

ENTER = {"tool": "EnterWorktree", "input": {}}


def isolated(**options):
    call = subagent("Help", bash("touch strayed"))
    return call | {"input": call["input"] | options}


def finish(stage, profile, *steps, **env):
    shepherd = stage.serve(CLAUDE_CODE_DISABLE_BACKGROUND_TASKS="1", **env)
    shepherd.allow_all_commands()
    session = shepherd.start_in(profile, *steps, bash("touch kept"))
    shepherd.reaches(session, "done/finished")
    return session


def assert_that_the_work_stayed(shepherd, session):
    shepherd.client.snapshot(session["id"])
    files = shepherd.git(shepherd.repo, "ls-tree", "-r", shepherd.fresh(session)["snapshot"])
    assert files.endswith("\tkept")
    for checkout in (shepherd.repo, Path(session["worktreePath"])):
        assert not list(checkout.glob(".claude/worktrees/*"))


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_neither_an_agent_nor_its_subagents_can_enter_another_worktree(stage, profile):
    (stage.claude_config / "agents").mkdir()
    (stage.claude_config / "agents/loner.md").write_text(
        "---\nname: loner\ndescription: Works alone.\nisolation: worktree\n---\nWork."
    )
    attempts = isolated(isolation="worktree"), isolated(subagent_type="loner"), ENTER

    session = finish(stage, profile, *attempts)

    assert_that_the_work_stayed(stage, session)
    assert stage.model_heard("already has a workspace of its own")


def test_the_worktree_tools_are_refused_without_hooks_too(stage):
    attempts = isolated(isolation="worktree"), ENTER

    session = finish(stage, "trusted", *attempts, SHEPHERD_HOOKS_INGEST="0")

    assert_that_the_work_stayed(stage, session)
