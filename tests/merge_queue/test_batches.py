"""Several sessions land on one run of the tests."""

from types import SimpleNamespace

import pytest

from shepherd.client import ApiError
from shepherd.merge_queue.batch_planner import BatchPlanner
from tests.harness import eventually, gate, git_hook
from tests.shipyard import write


def runs_to_land(count, bad):
    """Play the worker's part, and return the number of test runs and what has landed."""
    fields = {"batch": "b", "verify": True, "batch_move": None, "passed": False, "pushed": False}
    queue = [SimpleNamespace(id=number, **fields) for number in range(count)]
    planner, runs, landed = BatchPlanner(), 0, []
    while queue:
        members, runs = planner.members(queue[0], queue, 1), runs + 1
        if not bad.intersection(member.id for member in members):
            landed += [member.id for member in members]
        elif len(members) > 1:
            planner.failed_together(members)
            continue
        else:
            runs += 1  # The base is tested alone.
            planner.failed_alone(members[0], queue, is_to_blame=True)
        queue = [landing for landing in queue if landing not in members]
    return runs, landed


def test_a_bisection_lands_all_but_the_bad_ones_in_order_and_in_few_runs():
    assert runs_to_land(10, set()) == (1, list(range(10)))
    for bad in ({one, other} for one in range(10) for other in range(10)):
        runs, landed = runs_to_land(10, bad)
        assert landed == [number for number in range(10) if number not in bad]
        assert runs <= 8 * len(bad)


def test_the_culprit_goes_back_and_trouble_with_one_holds_up_no_other(shepherd, yard):
    runs = yard.count_runs("! ls bad 2>/dev/null")
    git_hook(yard.repo / ".git/hooks/commit-msg", 'echo "Checked: yes" >> "$1"')
    work = {
        "one": {"one": "1\n"},
        "bad": {"bad": "1\n"},
        "rival": {"one": "2\n"},
        "blocked": {"mine": "theirs\n"},
        "two": {"two": "1\n"},
        "three": {"three": "1\n"},
    }
    sessions = {name: yard.start_with(name, files) for name, files in work.items()}
    write(yard.repo, {"mine": "mine\n"})
    with pytest.raises(ApiError, match="Nothing was queued, because of two"):
        yard.client.land_batch(["one", "two"], heads={"two": sessions["one"]["snapshot"]})
    assert yard.client.landings() == []

    said = shepherd.cli("land", *work, "--no-send-back", code=1)

    assert "Not landed: bad, rival, blocked." in said
    states = [landing["state"] for landing in yard.client.landings()]
    assert states == ["landed", "failed", "conflict", "waiting", "landed", "landed"]
    assert yard.git("log", "-3", "--format=", "--name-only").split() == ["three", "two", "one"]
    assert yard.git("log", "--format=%B").count("Checked: yes") == 3
    assert "tested together with 1 other session" in yard.client.landings()[-1]["note"]
    assert runs() <= 8
    assert yard.git("status", "--porcelain") == "?? mine"


def test_a_batch_lands_once_whenever_the_server_dies_and_never_with_cancelled_work(shepherd, yard):
    remote, kill = shepherd.folder / "remote.git", shepherd.folder / "kill-once"
    yard.git("clone", "--quiet", "--bare", ".", str(remote))
    yard.git("remote", "add", "origin", str(remote))
    yard.configure(landPush=True, landBatch=5)
    runs = yard.count_runs(gate("pass"))
    first, *sessions = (yard.start_with(name, {name: "1\n"}) for name in ("z", "a", "b", "c"))
    held = yard.land(first, "testing")
    landings = [yard.client.land(session["id"]) for session in sessions]
    eventually(runs, equals=1)
    yard.client.cancel_landing(held["id"])
    eventually(runs, equals=2)  # The three that were waiting have formed a batch.

    shepherd.crash()
    shepherd.serve()
    eventually(runs, equals=3)
    yard.client.cancel_landing(landings[1]["id"])
    eventually(runs, equals=4)

    # The server now dies before the push, after it, and as the checkout is updated.
    pid = shepherd.folder / "server-pid"
    wait = f"until [ -s {pid} ]; do sleep 0.1; done"
    kill.write_text(f"mkdir {kill}.$1 && {wait} && n=$(cat {pid}) && rm {pid} && kill -9 $n\n")
    git_hook(yard.repo / ".git/hooks/pre-push", f"! sh {kill} before 2>/dev/null")
    git_hook(remote / "hooks/post-receive", f"sh {kill} after")
    write(yard.repo, {".git/info/attributes": "c filter=end\n"})
    yard.git("config", "filter.end.smudge", f"sh {kill} checkout; cat")
    shepherd.open_gate("pass")
    for moment in ("before", "after", "checkout"):
        pid.write_text(str(shepherd.server.pid))
        shepherd.server.wait()
        assert kill.with_suffix(f".{moment}").exists()
        assert yard.git("rev-list", "--count", "main") in ("1", "3")
        shepherd.serve()

    commits = [yard.reaches(landing, "landed")["commit"] for landing in landings[::2]]
    assert yard.git("rev-list", "--reverse", "main").split()[1:] == commits
    assert shepherd.git(remote, "rev-parse", "main") == commits[-1]
    assert yard.git("ls-tree", "--name-only", "main").split() == [
        ".gitignore",
        "README.md",
        "a",
        "c",
    ]
    assert runs() == 4


def test_a_batch_with_sandboxed_work_runs_no_code_outside_the_sandbox(shepherd, yard):
    escaped = shepherd.folder / "escaped"
    payload = "if [ -e payload ]; then sh payload; fi"
    yard.configure(test=payload)
    git_hook(yard.repo / ".git/hooks/pre-commit", payload)
    hijacked = yard.start_with("hijacked", {"payload": f"touch {escaped}; true\n"}, "autonomous")
    trusted = yard.start_with("trusted", {"work": "1\n"})

    for landing in yard.client.land_batch([hijacked["id"], trusted["id"]]):
        assert "tested together" in yard.reaches(landing, "landed")["note"]

    assert not escaped.exists()
