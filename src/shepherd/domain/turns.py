"""Decides when a turn is over, and describes the place in a conversation where one ended."""

from typing import NamedTuple

from msgspec import Struct

from shepherd.domain import observations as seen
from shepherd.domain.state import AgentState

_ENDINGS = ("finished", "interrupted", "limit", "error", "exited", "lost", "archived")


class Position(Struct, frozen=True, kw_only=True):
    """A conversation up to the first prompt that came after a time.

    A file's size would not do, because a CLI writes its transcript later than it reports events.
    """

    conversation_id: str
    until: int  # By the clock of the agent's machine, if an event has reported the end of the turn.
    event: int  # The number of the timeline's last event at that time.


class TurnEnd(NamedTuple):
    at: int
    prompt_follows: bool = False  # The last prompt was queued, and begins the next turn.


def turn_end(
    before: AgentState, after: AgentState, observation: seen.Observation
) -> TurnEnd | None:
    """Return the end of the turn that a step of the reducer has closed, if it has closed one."""
    at = before.phase_at if before.stopping else observation.at
    if after.prompt_follows:
        return None if before.prompt_follows else TurnEnd(at, prompt_follows=True)
    if before.stopping and isinstance(observation, seen.PromptSubmitted):
        # The next prompt has come before polling could confirm the stop.
        return None if before.prompt_follows or after.stopping else TurnEnd(at)
    has_entered = (after.phase, after.phase_at) != (before.phase, before.phase_at)
    has_entered &= before.waking_to is None or after.phase_at != before.waking_to.at
    # Polling can miss a whole turn, and see only that it has finished.
    was_in_turn = before.phase == "working" or after.phase == "finished"
    return TurnEnd(at) if has_entered and was_in_turn and after.phase in _ENDINGS else None
