"""The backlog, with real agents."""

import contextlib
import json
from pathlib import Path

import pytest

from shepherd import ApiError, ServerUnreachable
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate, git_hook
from tests.queue_calls import queue_step, queue_write


def add(shepherd, name, *steps, after=(), repo=None, **fields):
    prompt, ids = f"{name}. {script(*steps)}", [task["id"] for task in after]
    fields = {"permissionMode": "manual", "name": name, "after": ids} | fields
    return shepherd.client.add_task(repo or shepherd.repo, prompt, **fields)


def states(shepherd):
    return {task["title"]: task["state"] for task in shepherd.client.tasks()}


def reaches(shepherd, **wanted):
    eventually(lambda: states(shepherd), equals=wanted)


def session_of(shepherd, task):
    return eventually(lambda: [s for s in shepherd.client.sessions() if s["taskId"] == task["id"]])[
        -1
    ]


def test_a_diamond_runs_in_order_on_two_slots_across_a_kill(stage):
    shepherd = stage.serve(SHEPHERD_MAX_AGENTS="2")
    shepherd.allow_all_commands()
    top = add(
        shepherd, "top", bash("echo top > a; git add a; git commit -qm A; echo loose > loose")
    )
    left = add(shepherd, "left", bash(gate("sides")), bash("cat a > left"), after=[top])
    right = add(shepherd, "right", bash(gate("sides")), bash("cat loose > right"), after=[top])
    bottom = add(shepherd, "bottom", bash("cat left right > both"), after=[left, right])
    reaches(shepherd, top="done", left="running", right="running", bottom="waiting")
    add(shepherd, "extra", priority=-1)
    for side in (left, right):
        eventually(lambda s=side: shepherd.events(session_of(shepherd, s), "PreToolUse"))
    assert states(shepherd)["extra"] == "waiting"

    shepherd.crash()
    shepherd.open_gate("sides")
    shepherd.serve()

    reaches(shepherd, top="done", left="done", right="done", bottom="done", extra="done")
    last = session_of(shepherd, bottom)
    assert (Path(last["worktreePath"], "both").read_text(), last["baseBranch"]) == (
        "top\nloose\n",
        "main",
    )
    assert [len(shepherd.prompts(session)) for session in shepherd.client.sessions()] == [1] * 5
    assert shepherd.git(shepherd.repo, "log", "--format=%s", "main") == "First commit"


def test_a_task_that_a_crash_cut_short_starts_once(shepherd):
    hook = shepherd.repo / ".git/hooks/post-checkout"
    git_hook(hook, f'rm "$0"; kill -9 {shepherd.server.pid}')
    shepherd.client.pause_backlog()
    add(shepherd, "only")
    with contextlib.suppress(ServerUnreachable):
        shepherd.client.pause_backlog(paused=False)
    shepherd.server.wait(60)
    eventually(lambda: [p for p in shepherd.own_processes() if "tmux" not in p.name()], equals=[])

    shepherd.serve()

    reaches(shepherd, only="done")
    assert [session["branch"] for session in shepherd.client.sessions(archived=True)] == [
        "shepherd/only"
    ]


@pytest.mark.extended
def test_a_failure_holds_its_dependents_until_it_is_put_right(stage):
    shepherd = stage.serve(CLAUDE_CODE_MAX_RETRIES="0")
    broken = add(shepherd, "broken", {"error": 400})
    later = add(shepherd, "later", after=[add(shepherd, "next", after=[broken])])
    reaches(shepherd, broken="failed", next="held", later="held")
    assert "scripted error 400" in shepherd.client.task(broken["id"])["note"]
    assert 'waits for "broken"' in shepherd.client.task(later["id"])["note"]

    shepherd.cli("backlog", "change", broken["id"][:8], "--prompt", "Say hello.")
    shepherd.cli("backlog", "retry", broken["id"][:8])

    reaches(shepherd, broken="done", next="done", later="done")
    assert session_of(shepherd, broken)["name"] == "broken-2"


@pytest.mark.extended
def test_work_that_conflicts_fails_the_task_that_needs_both(shepherd):
    shepherd.allow_all_commands()
    one, two = (add(shepherd, name, bash(f"echo {name} > README.md")) for name in ("one", "two"))
    both = add(shepherd, "both", after=[one, two])
    reaches(shepherd, one="done", two="done", both="failed")
    assert "conflict in README.md" in shepherd.client.task(both["id"])["note"]

    shepherd.run_in(session_of(shepherd, two), "git checkout README.md")
    shepherd.client.retry_task(both["id"])

    reaches(shepherd, one="done", two="done", both="done")


def test_sandboxed_tasks_hand_on_their_work_but_not_their_policy(stage):
    shepherd = stage.serve(SHEPHERD_BACKLOG_ARCHIVES_DONE="1")
    plant = bash("echo 'setup = \"touch planted\"' > .shepherd.toml; echo first > work")
    first = add(shepherd, "first", plant, permissionMode=None, sandboxProfile="autonomous")
    steps = [queue_write("Look"), {"say": "Planned."}, bash("ls > seen"), queue_step("1", "done")]
    second = add(
        shepherd, "second", *steps, after=[first], permissionMode=None, buildQueueEnabled=True
    )
    session = session_of(shepherd, second)
    assert shepherd.reaches(session, "done/finished")["sandboxProfile"] == "autonomous"
    assert states(shepherd) == {"first": "done", "second": "running"}

    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")

    reaches(shepherd, first="done", second="done")
    seen = shepherd.git(shepherd.repo, "show", f"refs/shepherd/tasks/{second['id']}:seen")
    assert seen.split() == ["README.md", "seen", "work"]
    eventually(shepherd.client.sessions, equals=[])


@pytest.mark.extended
def test_priority_order_repo_limits_pause_and_cancel(stage):
    shepherd = stage.serve(SHEPHERD_MAX_AGENTS="3")
    shepherd.client.set_repo_config(shepherd.repo, {"maxAgents": 1})
    other_repo, asks = shepherd.trusted_repo("other", {}), bash("touch x")
    shepherd.cli("backlog", "pause")
    low, moved, high = (
        add(shepherd, name, asks, priority=p) for name, p in (("low", 0), ("moved", 0), ("high", 5))
    )
    paused = add(shepherd, "paused", asks, repo=other_repo)
    add(shepherd, "elsewhere", asks, repo=other_repo)
    shepherd.cli("backlog", "change", moved["id"][:8], "--before", low["id"][:8])
    shepherd.cli("backlog", "pause", paused["id"][:8])
    shepherd.crash()
    shepherd.serve()
    assert list(states(shepherd)) == ["high", "moved", "low", "paused", "elsewhere"]
    assert "0 of 3 slots are in use. The backlog is paused." in shepherd.cli("backlog")

    shepherd.cli("backlog", "resume")
    reaches(
        shepherd, high="running", moved="waiting", low="waiting", paused="held", elsewhere="running"
    )
    first = session_of(shepherd, high)
    spare = add(shepherd, "spare", asks, priority=4)
    assert "starts the ids of 0" in shepherd.cli("backlog", "cancel", low["id"], "typo", code=1)
    shepherd.cli("backlog", "cancel", high["id"][:8], spare["id"][:8])
    assert shepherd.client.task(spare["id"])["sessionId"] is None

    reaches(
        shepherd,
        high="cancelled",
        spare="cancelled",
        moved="running",
        low="waiting",
        paused="held",
        elsewhere="running",
    )
    assert shepherd.status(first) == "archived/archived"
    said = shepherd.cli("backlog", "retry", moved["id"], spare["id"], code=1)
    assert f"{moved['id'][:8]}: That task is running" in said
    assert states(shepherd)["spare"] == "waiting"


def test_bad_input_is_named_and_changes_nothing(shepherd):
    shepherd.client.pause_backlog()
    (shepherd.folder / "todo.md").write_text(
        "Notes\n\n- [ ] One\n- [x] Old\n- [ ] Two\n- [ ] Three\n", "utf-16"
    )
    added = shepherd.cli("backlog", "add", "--in-order", "--file", shepherd.folder / "todo.md")
    assert "Left out, since it is no item of the list: Notes" in added
    assert '"Two" starts after "One".\n"Three" starts after "Two".' in added
    one, two, three = before = json.loads(shepherd.cli("backlog", "--json"))
    assert [task["after"] for task in before] == [[], [one["id"]], [two["id"]]]

    for action, words in (
        (
            lambda: shepherd.client.change_task(one["id"], after=[three["id"]], priority=9),
            "cycle: .*Three",
        ),
        (lambda: shepherd.client.change_task(one["id"], after=[one["id"]]), "cycle"),
        (
            lambda: shepherd.client.add_task(shepherd.repo, "x", after=["nothing"]),
            "no task `nothing`",
        ),
        (lambda: shepherd.client.add_task(shepherd.repo, " "), "nothing to do"),
        (lambda: shepherd.client.add_task(shepherd.folder, "x"), "not a git repo"),
        (
            lambda: shepherd.client.add_checklist(
                shepherd.repo, "- [ ] A (after 2)\n- [ ] B (after 1)"
            ),
            "cycle",
        ),
    ):
        with pytest.raises(ApiError, match=words) as caught:
            action()
        assert caught.value.status == 400
    assert shepherd.client.tasks() == before
