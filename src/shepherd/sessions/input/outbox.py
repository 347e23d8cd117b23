"""Messages to agents: queued durably, typed when that is safe, and confirmed by the agent."""

import asyncio
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shepherd.domain import events, responses
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, ToolFailed, WrongState
from shepherd.domain.frames import MessageChange
from shepherd.domain.messages import WAKING, MessageRecord, wait_reason
from shepherd.domain.session import SessionRecord
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.sessions import idempotency
from shepherd.sessions.input.agents import Agents
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.store import messages
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)

_BROADCAST_TIMEOUT_S = 3
_BEHIND = "Waits for the messages before it."


@dataclass(eq=False)
class Outbox:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _agents: Agents
    _tokens: TokenGuard

    def __post_init__(self) -> None:
        self._deliveries, self._is_running = self._background.runner("messages"), False
        self._load()
        self._db.after_rollback.append(self._pause)
        self._events.on(events.StateLoaded, self._resume)
        self._events.on_before_commit(events.StatusChanged, self._status_changed)
        self._events.on_before_commit(events.PromptSubmitted, self._prompt_submitted)
        self._events.on_before_commit(events.MessageRefused, self._message_refused)

    async def send(
        self, session: SessionRecord, text: str, images: Sequence[Path] = ()
    ) -> MessageRecord:
        require_own_terminal(session)
        self._check(text, may_be_empty=bool(images))
        if images:
            features.require(providers.of(session), "images")
        message = self.enqueue(session, text, images, from_user=True)
        await self._db.committed()
        return message

    def enqueue(
        self,
        session: SessionRecord,
        text: str,
        images: Sequence[Path] = (),
        *,
        from_user: bool = False,
        requested: bool = False,
    ) -> MessageRecord:
        """Queue a message in the same commit as the change that calls for it."""
        message = MessageRecord(
            id=str(uuid.uuid4()), session_id=session.id, text=text, created_at=now_ms()
        )
        message.images, message.from_user = list(map(str, images)), from_user
        message.requested = requested
        is_held_up = any(m.note and not m.deferred for m in self._queues.get(session.id, ()))
        why = wait_reason(session) or (_BEHIND if is_held_up else None)
        message.note = None if why == WAKING else why
        self._queues.setdefault(session.id, []).append(message)
        self._save(session, message)
        idempotency.note_created(message.id)
        if session.archived_at:  # Otherwise the message would be typed after a later restore.
            self.fail_all(session)
        self._advance(session)
        return message

    async def broadcast(self, text: str, session_ids: list[str]) -> responses.Broadcast:
        """Send to each live agent, and wait briefly for the deliveries to be confirmed."""
        self._check(text)
        asked = [self._registry.sessions.get(key) for key in dict.fromkeys(session_ids)]
        present = [s for s in asked if s and s.workspace and not s.state.ended]
        # They share a commit, so all or none are stored.
        sent = [self.enqueue(session, text, from_user=True) for session in present]
        await self._db.committed()

        async def wait_for_state(session: SessionRecord, message: MessageRecord) -> str:
            await self._registry.until(
                session, lambda: message.state != "queued" or message.note, _BROADCAST_TIMEOUT_S
            )
            return "failed" if message.state == "withdrawn" else message.state

        states = await asyncio.gather(*map(wait_for_state, present, sent))
        states += ["offline"] * (len(asked) - len(present))
        return {
            "delivered": states.count("delivered"),
            "queued": states.count("queued"),
            "failed": states.count("failed"),
            "offline": states.count("offline"),
            "total": len(states),
        }

    def listed(self, session: SessionRecord) -> list[responses.Message]:
        return [message.response() for message in messages.of_session(self._db, session.id)]

    def _prompt_submitted(self, event: events.PromptSubmitted) -> None:
        session, prompt = event.session, event.prompt
        for message in self._queues.get(session.id, ()):
            awaits_hook = message.typed_in_run and not message.submitted
            confirms = providers.of(session).confirms
            if awaits_hook and (message.id == event.message_id or confirms(prompt, message)):
                message.submitted = True
                messages.save(self._db, message)
                return
        self._note_user_prompt(session, prompt)

    def _message_refused(self, event: events.MessageRefused) -> None:
        for message in self._queues.get(event.session.id, ()):
            if message.id == event.message_id:
                self._settle(event.session, message, "failed", event.why)
                return

    def _note_user_prompt(self, session: SessionRecord, prompt: str) -> None:
        if not providers.of(session).is_own_prompt(prompt):
            session.user_prompt_at = now_ms()
            self._registry.save(session)
            self._events.publish(events.UserPrompted(session))

    def withdraw_if_queued(self, session: SessionRecord, message_id: str, why: str | None) -> bool:
        """Withdraw a message that has not been typed yet, and say whether there was one."""
        for message in self._queues.get(session.id, ()):
            if message.id == message_id and not message.typed_in_run:
                self._settle(session, message, "withdrawn", why)
                return True
        return False

    async def withdraw(self, session: SessionRecord, message_id: str) -> MessageRecord:
        """Withdraw a message for the user. Safe to repeat. Raises WrongState if it is too late."""
        self.withdraw_if_queued(session, message_id, None)
        await self._db.committed()
        message = messages.find(self._db, session.id, message_id)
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
        self._tokens.check(text)

    def _load(self) -> None:
        self._queues: dict[str, list[MessageRecord]] = {}
        for message in messages.queued(self._db):
            self._queues.setdefault(message.session_id, []).append(message)
        self._registry.queued_messages = {key: len(q) for key, q in self._queues.items()}

    def _pause(self) -> None:
        self._is_running = False
        self._deliveries.cancel_all()
        self._load()

    def _resume(self, _: events.StateLoaded) -> None:
        self._is_running = True
        for session_id in self._queues:
            self._advance(self._registry.sessions[session_id])

    def _advance(self, session: SessionRecord) -> None:
        """Deliver messages in order. Those behind a deferred command need not wait for it."""
        if not self._is_running:
            return
        for message in self._queues.get(session.id, ()):
            self._deliveries.start(message.id, partial(self._deliver, session, message))
            if not message.deferred:
                return

    async def _deliver(self, session: SessionRecord, message: MessageRecord) -> None:
        while message.state == "queued":
            save, note = (
                partial(self._save, session, message),
                partial(self._note, session, message),
            )
            try:
                deliver, agent = providers.of(session).deliver, self._agents.of(session)
                if outcome := await deliver(agent, message, save, note):
                    self._settle(session, message, *outcome)
            except Exception as error:
                if not isinstance(error, ShepherdError):
                    log.exception("Could not deliver a message to session %s", session.id)
                elif isinstance(error, ToolFailed) and not message.typed_in_run:
                    self._note(session, message, f"Waits for its terminal. {error}")
                await asyncio.sleep(1)

    def _status_changed(self, event: events.StatusChanged) -> None:
        """Mark submitted messages as delivered when the turn ends, even if the transcript lags."""
        if event.data["reason"] in ("finished", "background", "limit", "error"):
            for message in [m for m in self._queues.get(event.session.id, ()) if m.submitted]:
                self._settle(event.session, message, "delivered")

    def _note(self, session: SessionRecord, message: MessageRecord, note: str) -> None:
        if message.state == "queued" and note not in (message.note, WAKING):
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
        if message.state != "queued":  # Settling an earlier message may have withdrawn this one.
            return
        message.state, message.note = state, note
        self._queues[session.id].remove(message)
        if not self._queues[session.id]:
            del self._queues[session.id]
        if state == "delivered" and message.from_user:
            self._note_user_prompt(session, message.text)
        self._save(session, message)
        self._advance(session)

    def _save(self, session: SessionRecord, message: MessageRecord) -> None:
        registry = self._registry
        queued = registry.queued_messages[session.id] = len(self._queues.get(session.id, ()))
        messages.save(self._db, message)
        registry.save(session)
        change: MessageChange = {
            "id": session.id,
            "messageId": message.id,
            "state": message.state,
            "note": message.note,
            "queuedMessages": queued,
        }
        self._events.publish(events.MessageChanged(change, session))
