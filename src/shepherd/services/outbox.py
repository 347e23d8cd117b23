"""Messages to agents: queued durably, typed when that is safe, and confirmed by the agent."""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from shepherd.claude import files, input_box
from shepherd.domain import observations as seen
from shepherd.domain import shapes
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, WrongState
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.hosts.every import Hosts
from shepherd.services import idempotency
from shepherd.services.conversations import config_folder
from shepherd.services.poller import Poller
from shepherd.services.supervisor import Supervisor, require_own_terminal
from shepherd.store import messages
from shepherd.store.messages import MessageRecord
from shepherd.tools.clock import now_ms

log = logging.getLogger(__name__)

_LOOK_AGAIN_S = 0.5
_CONFIRM_WITHIN_S = 20
_ENTER_AGAIN_S = 2
_BROADCAST_PATIENCE_S = 3


class Outbox:
    def __init__(
        self,
        supervisor: Supervisor,
        poller: Poller,
        hosts: Hosts,
        refuse_tokens: Callable[[str], None],
    ) -> None:
        self._supervisor, self._poller, self._hosts = supervisor, poller, hosts
        self._refuse_tokens = refuse_tokens
        self._queues: dict[str, list[MessageRecord]] = {}
        self._workers: dict[str, asyncio.Task[None]] = {}
        # Told of each prompt of the user's that an agent takes, from Shepherd or its terminal.
        self.on_users_prompt: list[Callable[[SessionRecord, str], None]] = []
        self._load()
        supervisor.db.after_rollback.append(self._restart)

    def start(self) -> None:
        for session_id in self._queues.keys() - self._workers.keys():
            session = self._supervisor.sessions[session_id]
            self._workers[session_id] = asyncio.create_task(self._work(session))

    def stop(self) -> None:
        while self._workers:
            self._workers.popitem()[1].cancel()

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
        await self._supervisor.db.committed()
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
        message.images, message.note = list(map(str, images)), _why_not_yet(session)
        message.from_user = from_user
        self._queues.setdefault(session.id, []).append(message)
        self._save(session, message)
        idempotency.note_created(message.id)
        if session.archived_at:  # Or it would be typed after a restore, whenever that is.
            self.fail_all(session)
        asyncio.get_running_loop().call_soon(self.start)
        return message

    async def broadcast(self, text: str, session_ids: list[str]) -> shapes.Broadcast:
        """Send to each agent that is there, and wait a moment for those that can confirm."""
        self._check(text)
        asked = [self._supervisor.sessions.get(key) for key in dict.fromkeys(session_ids)]
        present = [s for s in asked if s and s.workspace and not s.state.ended]
        sent = [self.enqueue(session, text) for session in present]  # All or none are stored.
        await self._supervisor.db.committed()

        async def fate(session: SessionRecord, message: MessageRecord) -> str:
            await self._supervisor.until(
                session, lambda: message.state != "queued" or message.note, _BROADCAST_PATIENCE_S
            )
            return "offline" if message.state == "failed" else message.state

        fates = await asyncio.gather(*map(fate, present, sent))
        fates += ["offline"] * (len(asked) - len(present))
        return {
            "delivered": fates.count("delivered"),
            "queued": fates.count("queued"),
            "offline": fates.count("offline"),
            "total": len(fates),
        }

    def listed(self, session: SessionRecord) -> list[shapes.Message]:
        return [message.shape() for message in messages.of_session(self._supervisor.db, session.id)]

    def prompt_seen(self, session: SessionRecord, prompt: str) -> None:
        for message in self._queues.get(session.id, [])[:1]:
            if message.typed_in_run and input_box.confirms(
                prompt, input_box.as_typed(message.text)
            ):
                self._settle(session, message, "delivered")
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
        await self._supervisor.db.committed()
        message = messages.find(self._supervisor.db, session.id, message_id)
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
        why = "The session was archived before it could be typed."
        for message in list(self._queues.get(session.id, ())):
            self._settle(session, message, "failed", why)

    def _check(self, text: str, *, may_be_empty: bool = False) -> None:
        if not text.strip() and not may_be_empty:
            raise BadInput("The message is empty. Give some `text`.")
        self._refuse_tokens(text)

    def _load(self) -> None:
        self._queues = {}
        for message in messages.queued(self._supervisor.db):
            self._queues.setdefault(message.session_id, []).append(message)
        self._supervisor.queued_messages = {key: len(q) for key, q in self._queues.items()}

    def _restart(self) -> None:
        self.stop()
        self._load()
        asyncio.get_running_loop().call_later(1, self.start)

    async def _work(self, session: SessionRecord) -> None:
        while queue := self._queues.get(session.id):
            try:
                await self._deliver(session, queue[0])
            except Exception as error:
                if not isinstance(error, ShepherdError):
                    log.exception("Could not deliver a message to session %s", session.id)
                await asyncio.sleep(1)
        del self._workers[session.id]

    async def _deliver(self, session: SessionRecord, message: MessageRecord) -> None:
        supervisor = self._supervisor
        if not message.typed_in_run and (why := _why_not_yet(session)):
            self._note(session, message, why)
            await supervisor.until(
                session, lambda: _why_not_yet(session) != why or message.state != "queued", None
            )
            return
        async with supervisor.keyboard[session.id]:
            obstacle = None if message.typed_in_run else await self._paste(session, message)
            if obstacle is None:
                await self._submit(session, message)
                return
        self._note(session, message, obstacle)
        await asyncio.sleep(_LOOK_AGAIN_S)

    async def _paste(self, session: SessionRecord, message: MessageRecord) -> str | None:
        """Put the text in the empty input box, or return what is in the way."""
        poll = await self._poller.look_now(session)
        if why := _why_not_yet(session):
            return why
        if view_of(poll) == "dialog" or poll.screen is None or poll.screen.draft is None:
            return "Waits for the terminal to show its input box."
        if poll.screen.draft:
            return "Waits for the draft in the terminal to be sent or cleared."
        if message.state == "queued":
            with _transcript(session) as transcript:
                message.transcript_offset = transcript.seek(0, os.SEEK_END)
            message.typed_in_run, message.note = session.run, None
            self._save(session, message)
            await self._supervisor.db.committed()
            for count, image in enumerate(message.images, 1):
                await self._attach(session, image, count)
            await self._hosts.of(session).paste(session, input_box.as_typed(message.text))
        return None

    async def _attach(self, session: SessionRecord, image: str, count: int) -> None:
        """A path that is pasted alone becomes an attachment, once the CLI has read the file."""
        await self._hosts.of(session).paste_image(session, Path(image))
        deadline = time.monotonic() + _CONFIRM_WITHIN_S / 2
        while time.monotonic() < deadline:
            screen = (await self._poller.look_now(session)).screen
            if screen and input_box.count_images(screen.draft) >= count:
                return
            await asyncio.sleep(0.05)

    async def _submit(self, session: SessionRecord, message: MessageRecord) -> None:
        """Press Enter, only ever onto our own text, and wait for the agent to confirm it."""
        typed, started_at = input_box.as_typed(message.text), time.monotonic()
        entered_at: float | None = None
        while message.state == "queued":
            gone = session.state.ended or session.run != message.typed_in_run
            screen = None if gone else (await self._poller.look_now(session)).screen
            in_box = screen is not None and input_box.holds(
                screen.draft, typed, len(message.images)
            )
            now = time.monotonic()
            if message.state != "queued":
                return
            if entered_at and not in_box and input_box.is_slash_command(typed):
                self._settle(session, message, "delivered")  # No hook reports a built-in command.
            elif not session.state.hook_at and _in_transcript(session, message, typed):
                self._supervisor.observe(session, seen.PhaseSeen(at=now_ms(), phase="working"))
                self._settle(session, message, "delivered")
            elif gone or now - started_at > _CONFIRM_WITHIN_S:
                if _in_transcript(session, message, typed):
                    self._settle(session, message, "delivered")
                else:
                    why = "It was typed, but the agent did not confirm it. Look before you resend."
                    self._settle(session, message, "failed", why)
            else:
                if in_box and (entered_at is None or now - entered_at > _ENTER_AGAIN_S):
                    entered_at = now
                    await self._hosts.of(session).press(session, ("Enter",))
                pause_s = 0.2 if entered_at else 0.03
                await self._supervisor.until(session, lambda: message.state != "queued", pause_s)

    def _note(self, session: SessionRecord, message: MessageRecord, note: str) -> None:
        if message.state == "queued" and message.note != note:
            message.note = note
            self._save(session, message)

    def _settle(
        self,
        session: SessionRecord,
        message: MessageRecord,
        state: shapes.MessageState,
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

    def _save(self, session: SessionRecord, message: MessageRecord) -> None:
        supervisor = self._supervisor
        queued = supervisor.queued_messages[session.id] = len(self._queues.get(session.id, ()))
        messages.save(supervisor.db, message)
        supervisor.save(session)
        change = {"messageId": message.id, "state": message.state, "note": message.note}
        supervisor.stream.publish(
            "session:message", {"id": session.id, **change, "queuedMessages": queued}
        )


def _why_not_yet(session: SessionRecord) -> str | None:
    if session.state.ended:
        return "Waits for the session to be resumed."
    if session.host_note:
        return "Waits for its node."
    if session.state.requests:
        return "Waits for the open request to be answered."
    return "Waits for the agent to start." if session.state.phase == "starting" else None


def _transcript(session: SessionRecord) -> BinaryIO:
    return files.open_transcript(config_folder(session), session.state.claude_session_id)


def _in_transcript(session: SessionRecord, message: MessageRecord, typed: str) -> bool:
    with _transcript(session) as transcript:
        prompts = files.prompts_after(transcript, message.transcript_offset)
        return any(input_box.confirms(prompt, typed) for prompt in prompts)
