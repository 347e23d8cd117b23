"""The one rule for work that a landing, the reviewer or a pull request sends back to its agent.

The sender takes the work again only after the turn that answers its own message. Anything that
comes between, above all a new prompt from the user, ends the send-back, and the sender says so.
"""

from collections.abc import Callable

from shepherd.domain import responses
from shepherd.domain.send_backs import Ending, SendBack, Sender
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.own_prompts import is_own_prompt
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.system.clock import now_ms

# An agent in one of these phases does nothing more until it gets a new prompt.
_STOPPED = ("ready", "interrupted", "exited", "lost")


class SendBacks:
    def __init__(self, registry: SessionRegistry, outbox: Outbox) -> None:
        self._registry, self._outbox = registry, outbox
        # Each sender is told when a send-back of its own ends without an answer.
        self.on_ended: dict[Sender, Callable[[SessionRecord, Ending], None]] = {}
        outbox.on_users_prompt.append(self._prompt_taken)
        registry.stream.listen("session:message", self._message_changed)
        registry.stream.listen("session:status", self._end_if_stopped)

    def send(self, session: SessionRecord, sender: Sender, text: str) -> str:
        """Queue the message and return its id. Only the answer to the latest one counts."""
        message = self._outbox.enqueue(session, text)
        sent = SendBack(message_id=message.id, sent_at=now_ms())
        session.send_backs = {**session.send_backs, sender: sent}
        self._registry.save(session)
        return message.id

    def answered(self, session: SessionRecord) -> set[Sender]:
        """Return the senders whose messages the agent has had, and has finished with."""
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
            self.on_ended[sender](session, ending)

    def _end_all(self, session: SessionRecord, ending: Ending) -> None:
        for sender in list(session.send_backs):
            self.end(session, sender, ending)

    def _prompt_taken(self, session: SessionRecord, prompt: str) -> None:
        if not is_own_prompt(prompt):
            session.user_prompt_at = now_ms()
            self._registry.save(session)
            self._end_all(session, "new prompt")

    def _message_changed(self, data: responses.Json) -> None:
        session, state = self._registry.sessions[data["id"]], data["state"]
        for sender, sent in list(session.send_backs.items()):
            if sent.message_id == data["messageId"] and state not in ("queued", "delivered"):
                failure: Ending = "archived" if session.archived_at else "undelivered"
                self.end(session, sender, "withdrawn" if state == "withdrawn" else failure)
        if state != "queued":
            self._end_if_stopped(data)

    def _end_if_stopped(self, data: responses.Json) -> None:
        session = self._registry.sessions[data["id"]]
        if session.archived_at:
            self._end_all(session, "archived")
        elif session.state.phase in _STOPPED and not self._has_queued_messages(session):
            self._end_all(session, "stopped")

    def _has_queued_messages(self, session: SessionRecord) -> bool:
        return bool(self._registry.queued_messages.get(session.id))
