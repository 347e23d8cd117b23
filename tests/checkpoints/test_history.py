"""The rules for when a turn ends, and for the tree of checkpoints."""

import pytest

from shepherd.domain import observations as seen
from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import NotFound
from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState
from shepherd.domain.turns import TurnEnd, turn_end


def ends_of(*observations):
    state, ends = AgentState(request_prefix="r", has_sidecar=True, view="idle"), []
    for observation in observations:
        before, (state, _) = state, advance(state, observation)
        ends += filter(None, [turn_end(before, state, observation)])
    return ends


def prompt(at, prompt_id):
    return seen.PromptSubmitted(at, "c", prompt_id=prompt_id)


def stop(at, ending="finished", **more):
    return seen.TurnEnded(at, "c", ending=ending, **more)


@pytest.mark.parametrize("ending", ["finished", "interrupted", "limit", "error"])
def test_a_turn_ends_once_however_it_ends(ending):
    exit_ = seen.ProcessEnded(at=9, how="exited")
    assert ends_of(prompt(1, "a"), stop(2, ending), exit_) == [TurnEnd(2)]


def test_a_turn_ends_when_its_agent_dies():
    assert ends_of(prompt(1, "a"), seen.ProcessEnded(at=5, how="lost")) == [TurnEnd(5)]


def test_a_stop_that_a_hook_refuses_does_not_end_the_turn():
    refused, works_on = stop(2, may_be_sent_back=True), seen.ToolStarted(3, "c", call_id="t")
    assert ends_of(prompt(1, "a"), refused, works_on, stop(4)) == [TurnEnd(4)]


def test_the_next_prompt_confirms_a_stop():
    assert ends_of(prompt(1, "a"), stop(2, may_be_sent_back=True), prompt(7, "b")) == [TurnEnd(2)]


def test_a_queued_prompt_begins_a_turn_of_its_own():
    works = seen.ToolStarted(4, "c", call_id="t")
    ends = ends_of(prompt(1, "a"), prompt(2, "a"), stop(3), works, stop(5))
    assert ends == [TurnEnd(3, prompt_follows=True), TurnEnd(5)]


def tree(current):
    """Three turns, then edits, and after a rewind to the first turn a new second one."""
    rows = [("start", 0, None), ("turn", 1, 0), ("turn", 2, 1), ("turn", 3, 2), ("edits", 3, 3)]
    checkpoints = [
        Checkpoint(
            id=f"c{n}", kind=kind, turn=turn, created_at=n, parent_id=f"c{parent}", prompt=f"p{n}"
        )
        for n, (kind, turn, parent) in enumerate([*rows, ("turn", 2, 1)])
    ]
    return History(checkpoints, current)


def ids(checkpoints):
    return [checkpoint.id for checkpoint in checkpoints]


def test_a_turn_means_the_one_on_the_current_line_or_else_the_latest():
    assert ids(tree("c5").current_line) == ["c0", "c1", "c5"]
    assert ids(map(tree("c5").find, (2, "3", "c2", 0))) == ["c5", "c3", "c2", "c0"]
    assert ids(map(tree("c4").find, (2, 3))) == ["c2", "c3"]
    with pytest.raises(NotFound, match="shepherd checkpoints"):
        tree("c5").find(4)


def test_the_prompt_that_followed_is_that_of_a_descendant():
    history = tree("c3")
    following = [history.prompt_after(history.find(each)) for each in ("c1", "c2", "c3", "c5")]
    assert following == ["p2", "p3", None, None]


def test_retention_keeps_the_start_and_the_current_checkpoint_connected():
    history = tree("c3")
    assert ids(history.expired(cutoff=0, at_most=5)) == ["c1"]
    dropped = history.expired(cutoff=5, at_most=500)
    assert ids(dropped) == ["c1", "c2", "c4"]
    kept = history.without(dropped)
    assert [(each.id, each.parent_id) for each in kept[1:]] == [("c3", "c0"), ("c5", "c0")]
