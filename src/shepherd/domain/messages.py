"""A message to an agent. It is stored as JSON."""

from typing import NamedTuple

import msgspec

from shepherd.domain.responses import Message, MessageState
from shepherd.domain.session import SessionRecord


class Outcome(NamedTuple):
    state: MessageState
    note: str | None = None


DELIVERED = Outcome("delivered")
# No message gets this as a note, since a sender stops waiting for a message that has one.
WAKING = "Waits for the agent to wake."


class MessageRecord(msgspec.Struct, kw_only=True):
    id: str
    session_id: str
    text: str
    created_at: int
    images: list[str] = []  # The paths of the attached images.
    from_user: bool = False  # Otherwise Shepherd sent it by itself.
    requested: bool = False  # Shepherd wrote it, and the user has asked for it to be sent.
    state: MessageState = "queued"
    note: str | None = None  # Why the message is waiting or has failed.
    typed_in_run: int | None = None  # Stored before typing, so that it is never typed twice.
    submitted: bool = False  # A hook has reported it, though another hook may still block it.
    transcript_offset: int = 0
    deferred: bool = False  # The agent has it but has yet to act on it, so others may pass it.

    def response(self) -> Message:
        return {
            "id": self.id,
            "text": self.text,
            "imageCount": len(self.images),
            "state": self.state,
            "note": self.note,
            "createdAt": self.created_at,
        }


def wait_reason(session: SessionRecord) -> str | None:
    if session.rewind:
        return "Waits for the rewind."
    if session.state.ended:
        return "Waits for the session to be resumed."
    if session.state.asleep or session.state.waking_to:
        return WAKING
    if session.host_note:
        return "Waits for its node."
    if session.state.catching_up:
        return "Waits for its earlier events to be read."
    if session.state.requests:
        return "Waits for the open request to be answered."
    return "Waits for the agent to start." if session.state.phase == "starting" else None
