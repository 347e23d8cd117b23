"""Messages to agents: queued durably, typed when that is safe, and confirmed by the agent."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from shepherd.domain import responses
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, ToolFailed, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.providers.claude import input_box
from shepherd.sessions import idempotency
from shepherd.sessions.input.delivery import DEFERRED, Delivery, why_not_yet
from shepherd.sessions.input.leftover_prompts import LeftoverPrompts
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.status.poller import Poller
from shepherd.store import messages
from shepherd.store.messages import MessageRecord
from shepherd.system.clock import now_ms
from shepherd.system.keyed_tasks import KeyedTasks

log = logging.getLogger(__name__)

_BROADCAST_TIMEOUT_S = 3
_BEHIND = "Waits for the messages before it."


class Outbox:
    def __init__(
        self,
        registry: SessionRegistry,
        poller: Poller,
        hosts: HostRegistry,
        refuse_tokens: Callable[[str], None],
    ) -> None:
        self._registry, self._poller, self._hosts = registry, poller, hosts
        self._refuse_tokens = refuse_tokens
        self._queues: dict[str, list[MessageRecord]] = {}
        self._deliveries, self._is_running = KeyedTasks("deliver message"), False
        self._has_stopped = False  # For good, even if a restart is still due.
        self.leftovers = LeftoverPrompts(registry, poller, hosts)
        # Told of each prompt of the user's that an agent takes, from Shepherd or its terminal.
        self.on_users_prompt: list[Callable[[SessionRecord, str], None]] = []
        self._load()
        registry.db.after_rollback.append(self._restart)
        registry.stream.listen("session:status", self._status_changed)

    def start(self) -> None:
        self._is_running = True
        for session_id in self._queues:
            self._advance(self._registry.sessions[session_id])

    def stop(self) -> None:
        self._has_stopped = True
        self._deliveries.cancel_all()

    async def send(
        self,
        session: SessionRecord,
        text: str,
        images: Sequence[Path] = (),
        *,
        from_user: bool = True,
    ) -> MessageRecord:
        require_own_terminal(session)
        self._check(text, may_be_empty=bool(images))
        message = self.enqueue(session, text, images, from_user=from_user)
        await self._registry.db.committed()
        return message

    def enqueue(
        self,
        session: SessionRecord,
        text: str,
        images: Sequence[Path] = (),
        *,
        from_user: bool = False,
    ) -> MessageRecord:
        """Queue a message in the same commit as the change that calls for it."""
        message = MessageRecord(
            id=str(uuid.uuid4()), session_id=session.id, text=text, created_at=now_ms()
        )
        message.images, message.from_user = list(map(str, images)), from_user
        is_held_up = any(m.note not in (None, DEFERRED) for m in self._queues.get(session.id, ()))
        message.note = why_not_yet(session) or (_BEHIND if is_held_up else None)
        self._queues.setdefault(session.id, []).append(message)
        self._save(session, message)
        idempotency.note_created(message.id)
        if session.archived_at:  # Or it would be typed after a restore, whenever that is.
            self.fail_all(session)
        self._advance(session)
        return message

    async def broadcast(self, text: str, session_ids: list[str]) -> responses.Broadcast:
        """Send to each agent that is there, and wait a moment for those that can confirm."""
        self._check(text)
        asked = [self._registry.sessions.get(key) for key in dict.fromkeys(session_ids)]
        present = [s for s in asked if s and s.workspace and not s.state.ended]
        # They share a commit, so all or none are stored.
        sent = [self.enqueue(session, text, from_user=True) for session in present]
        await self._registry.db.committed()

        async def fate(session: SessionRecord, message: MessageRecord) -> str:
            await self._registry.until(
                session, lambda: message.state != "queued" or message.note, _BROADCAST_TIMEOUT_S
            )
            return "failed" if message.state == "withdrawn" else message.state

        fates = await asyncio.gather(*map(fate, present, sent))
        fates += ["offline"] * (len(asked) - len(present))
        return {
            "delivered": fates.count("delivered"),
            "queued": fates.count("queued"),
            "failed": fates.count("failed"),
            "offline": fates.count("offline"),
            "total": len(fates),
        }

    def listed(self, session: SessionRecord) -> list[responses.Message]:
        return [
            message.response() for message in messages.of_session(self._registry.db, session.id)
        ]

    def prompt_seen(self, session: SessionRecord, prompt: str) -> None:
        for message in self._queues.get(session.id, ()):
            is_due = message.typed_in_run and not message.submitted
            if is_due and input_box.confirms(prompt, input_box.as_typed(message.text)):
                message.submitted = True
                messages.save(self._registry.db, message)
                return
        if not prompt.startswith("<task-notification>"):
            for listener in self.on_users_prompt:
                listener(session, prompt)

    def withdraw_if_queued(self, session: SessionRecord, message_id: str, why: str | None) -> bool:
        """Take back a message that has not been typed yet, and say whether there was one."""
        for message in self._queues.get(session.id, ()):
            if message.id == message_id and not message.typed_in_run:
                self._settle(session, message, "withdrawn", why)
                return True
        return False

    async def withdraw(self, session: SessionRecord, message_id: str) -> MessageRecord:
        """Take back a message for the user. Safe to repeat. Raises WrongState if it is too late."""
        self.withdraw_if_queued(session, message_id, None)
        await self._registry.db.committed()
        message = messages.find(self._registry.db, session.id, message_id)
        if message is None:
            raise NotFound("message not found", "List a session's with `shepherd messages`.")
        if message.state == "failed":
            raise WrongState(f"That message has failed, so it no longer waits. {message.note}")
        if message.state != "withdrawn":
            raise WrongState(
                "That message has already been typed, so it is too late to withdraw it. "
                "Interrupt the agent, or send a correction."
            )
        return message

    def fail_all(self, session: SessionRecord) -> None:
        for message in list(self._queues.get(session.id, ())):
            if message.submitted:
                self._settle(session, message, "delivered")
            else:
                step = "its agent had confirmed it" if message.typed_in_run else "it could be typed"
                self._settle(session, message, "failed", f"The session was archived before {step}.")

    def _check(self, text: str, *, may_be_empty: bool = False) -> None:
        if not text.strip() and not may_be_empty:
            raise BadInput("The message is empty. Give some `text`.")
        self._refuse_tokens(text)

    def _load(self) -> None:
        self._queues = {}
        for message in messages.queued(self._registry.db):
            self._queues.setdefault(message.session_id, []).append(message)
        self._registry.queued_messages = {key: len(q) for key, q in self._queues.items()}

    def _restart(self) -> None:
        self._is_running = False
        self._deliveries.cancel_all()
        self._load()
        asyncio.get_running_loop().call_later(1, self.start)

    def _advance(self, session: SessionRecord) -> None:
        """Deliver messages in order. Those behind a deferred command need not wait for it."""
        if self._has_stopped or not self._is_running:
            return
        for message in self._queues.get(session.id, ()):
            self._deliveries.start(message.id, partial(self._deliver, session, message))
            if message.note != DEFERRED:
                return

    async def _deliver(self, session: SessionRecord, message: MessageRecord) -> None:
        while message.state == "queued":
            delivery = Delivery(
                self._registry,
                self._poller,
                self._hosts.of(session),
                self.leftovers,
                session,
                message,
                save=partial(self._save, session, message),
                set_note=partial(self._note, session, message),
            )
            try:
                outcome = await delivery.run()
                if outcome and message.state == "queued":
                    self._settle(session, message, *outcome)
            except Exception as error:
                if not isinstance(error, ShepherdError):
                    log.exception("Could not deliver a message to session %s", session.id)
                elif isinstance(error, ToolFailed) and not message.typed_in_run:
                    self._note(session, message, f"Waits for its terminal. {error}")
                await asyncio.sleep(1)

    def _status_changed(self, data: responses.Json) -> None:
        """A prompt whose turn has ended was not blocked, whatever the transcript has so far."""
        if data["reason"] in ("finished", "background", "limit", "error"):
            for message in [m for m in self._queues.get(data["id"], ()) if m.submitted]:
                self._settle(self._registry.sessions[data["id"]], message, "delivered")

    def _note(self, session: SessionRecord, message: MessageRecord, note: str) -> None:
        if message.state == "queued" and message.note != note:
            message.note = note
            self._save(session, message)
            self._advance(session)

    def _settle(
        self,
        session: SessionRecord,
        message: MessageRecord,
        state: responses.MessageState,
        note: str | None = None,
    ) -> None:
        message.state, message.note = state, note
        self._queues[session.id].remove(message)
        if not self._queues[session.id]:
            del self._queues[session.id]
        if state == "delivered" and message.from_user:
            for listener in self.on_users_prompt:
                listener(session, message.text)
        self._save(session, message)
        self._advance(session)

    def _save(self, session: SessionRecord, message: MessageRecord) -> None:
        registry = self._registry
        queued = registry.queued_messages[session.id] = len(self._queues.get(session.id, ()))
        messages.save(registry.db, message)
        registry.save(session)
        change = {"messageId": message.id, "state": message.state, "note": message.note}
        registry.stream.publish(
            "session:message", {"id": session.id, **change, "queuedMessages": queued}
        )
