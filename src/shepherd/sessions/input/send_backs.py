"""Tracks send-backs: work that a landing, the reviewer or a pull request returns to its agent.

The sender continues with the work only after the turn that answers its own message. Anything that
intervenes, above all a new prompt from the user, ends the send-back, and the sender reports that.
"""

from dataclasses import dataclass

from shepherd.domain.events import MessageChanged, SendBackEnded, StatusChanged, UserPrompted
from shepherd.domain.send_backs import Ending, SendBack, Sender
from shepherd.domain.session import SessionRecord
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

# An agent in one of these phases does nothing more until it gets a new prompt.
_STOPPED = ("ready", "interrupted", "exited", "lost")


@dataclass(eq=False)
class SendBacks:
    _events: EventBus
    _registry: SessionRegistry
    _outbox: Outbox

    def __post_init__(self) -> None:
        # End a send-back in the same commit as its cause. Otherwise, after a crash between the two,
        # a later turn would count as the answer and its work would land unintended.
        self._events.on_before_commit(UserPrompted, self._user_prompted)
        self._events.on_before_commit(MessageChanged, self._message_changed)
        self._events.on_before_commit(StatusChanged, lambda e: self._end_if_stopped(e.session))

    def send(self, session: SessionRecord, sender: Sender, text: str, *, requested: bool) -> str:
        """Queue the message and return its id. Only the answer to the latest one counts.

        ``requested`` says that the user has asked for this very message.
        """
        message = self._outbox.enqueue(session, text, requested=requested)
        sent = SendBack(message_id=message.id, sent_at=now_ms())
        session.send_backs = {**session.send_backs, sender: sent}
        self._registry.save(session)
        return message.id

    def answered(self, session: SessionRecord) -> set[Sender]:
        """Return the senders whose messages the agent has received and finished working on."""
        state = session.state
        if state.status != ("done", "finished") or self._has_queued_messages(session):
            return set()
        return {who for who, sent in session.send_backs.items() if state.phase_at > sent.sent_at}

    def close(self, session: SessionRecord, sender: Sender) -> None:
        """Stop waiting for an answer. A message that has not been typed yet is withdrawn."""
        if sent := session.send_backs.get(sender):
            session.send_backs = {who: s for who, s in session.send_backs.items() if who != sender}
            self._registry.save(session)
            self._outbox.withdraw_if_queued(session, sent.message_id, "It no longer applies.")

    def end(self, session: SessionRecord, sender: Sender, ending: Ending) -> None:
        if sender in session.send_backs:
            self.close(session, sender)
            self._events.publish(SendBackEnded(session, sender, ending))

    def _end_all(self, session: SessionRecord, ending: Ending) -> None:
        for sender in list(session.send_backs):
            self.end(session, sender, ending)

    def _user_prompted(self, event: UserPrompted) -> None:
        self._end_all(event.session, "new prompt")

    def _message_changed(self, event: MessageChanged) -> None:
        session, state = event.session, event.data["state"]
        for sender, sent in list(session.send_backs.items()):
            if sent.message_id == event.data["messageId"] and state not in ("queued", "delivered"):
                failure: Ending = "archived" if session.archived_at else "undelivered"
                self.end(session, sender, "withdrawn" if state == "withdrawn" else failure)
        if state != "queued":
            self._end_if_stopped(session)

    def _end_if_stopped(self, session: SessionRecord) -> None:
        if session.archived_at:
            self._end_all(session, "archived")
        elif session.state.phase in _STOPPED and not self._has_queued_messages(session):
            self._end_all(session, "stopped")

    def _has_queued_messages(self, session: SessionRecord) -> bool:
        return bool(self._registry.queued_messages.get(session.id))
