"""A send-back: a message that returns work to its agent. It is stored as JSON."""

from typing import Literal

from msgspec import Struct

MAX_ROUNDS = 3  # After this many send-backs in a row, Shepherd asks the user.

# The feature that sent the work back, and that resumes when the agent has answered.
Sender = Literal["landing", "review", "pull request"]
Ending = Literal[
    "new prompt", "withdrawn", "undelivered", "stopped", "archived", "not approved", "left"
]

_SENTENCES: dict[Ending, str] = {
    "new prompt": "The agent has had a new prompt since",
    "withdrawn": "The message to the agent was withdrawn",
    "undelivered": "The agent could not be told",
    "stopped": "The agent stopped before it had answered",
    "archived": "The session was archived before its agent had answered",
    "not approved": "The reviewer has not approved the agent's answer",
    "left": "The agent's answer could not be read, and you chose to leave it",
}


class SendBack(Struct, frozen=True, kw_only=True):
    message_id: str
    sent_at: int


def explain(ending: Ending, consequence: str) -> str:
    return f"{_SENTENCES[ending]}, so {consequence}."
