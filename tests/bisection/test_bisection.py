import asyncio
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from shepherd.bisection.search import find_bounds
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually


def bounds_of(marks):
    tried = set()

    async def mark(step):
        tried.add(step)
        return marks[step]

    return asyncio.run(find_bounds(len(marks), mark)), tried


@given(st.lists(st.sampled_from(["good", "bad", "skip"]), min_size=1, max_size=12))
def test_only_skipped_steps_lie_between_the_bounds(marks):
    (good, bad), _ = bounds_of(marks)
    known = [mark for mark in marks if mark != "skip"]

    assert (good is None) == ("good" not in known)
    assert (bad is None) == (known[-1:] != ["bad"])
    if good is not None and bad is not None:
        assert marks[good : bad + 1] == ["good", *["skip"] * (bad - good - 1), "bad"]


def test_a_hundred_turns_take_nine_runs():
    for first_bad in range(1, 101):
        bounds, tried = bounds_of(["good"] * first_bad + ["bad"] * (101 - first_bad))
        assert (bounds, len(tried) <= 9) == ((first_bad - 1, first_bad), True)


def test_the_turn_that_broke_a_command_is_named_and_the_workspace_is_untouched(shepherd, yard):
    session = shepherd.start_in("autonomous", name="sums")
    assert "not ended a turn" in shepherd.cli("bisect", "sums", "--", "true", code=1)
    turns = ("echo 'grep 1 n' > check; echo 1 > n", "touch a", "echo 2 > n", "touch b")
    for number, command in enumerate(turns, 1):
        shepherd.deliver(session, f"Step {number}. {script(bash(command))}")
        eventually(lambda: len(yard.client.checkpoints(session["id"])), equals=number + 1)
    escaped = shepherd.folder / "escaped"

    said = shepherd.cli("bisect", "sums", "--", f"touch {escaped} made; sh check")

    assert 'passes at turn 2 and fails at turn 3. That turn began with "Step 3.' in said
    good = yard.client.checkpoints(session["id"])[2]["id"]
    assert f"shepherd rewind sums {good}" in said
    assert not escaped.exists()
    assert not Path(session["worktreePath"], "made").exists()
    assert "passes at turn 4" in shepherd.cli("bisect", "sums", "ls", "-l", "b", code=1)

    # The files keep their history when only the conversation goes back.
    shepherd.reaches(session, "done/finished")
    yard.client.rewind(session["id"], 1, only="conversation")
    shepherd.deliver(session, "An innocent turn")
    eventually(lambda: len(yard.client.checkpoints(session["id"])), equals=len(turns) + 2)
    assert 'That turn began with "Step 3.' in shepherd.cli("bisect", "sums", "sh check")
