"""Types one message into an agent's terminal, and finds out what became of it.

The keyboard lock is held only while reading the screen and pressing the keys that depend on it, so
an interrupt never waits for a message to be confirmed.
"""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shepherd.domain import observations as seen
from shepherd.domain.errors import WrongState
from shepherd.domain.messages import DELIVERED, MessageRecord, Outcome, wait_reason
from shepherd.domain.poll_rules import view_of
from shepherd.providers.claude import input_box, keybindings, receipts
from shepherd.providers.claude.files import transcript_of
from shepherd.providers.claude.keybindings import keys_of
from shepherd.providers.claude.leftover_prompts import LeftoverPrompts
from shepherd.providers.protocol import Agent
from shepherd.system.clock import now_ms

_DEFERRED = "Claude Code has it, and runs it as a command when this turn ends."

_RECHECK_S = 0.5
_ATTACH_TIMEOUT_S = 10
_CONFIRM_TIMEOUT_S = 20
_ENTER_AGAIN_S = 2
# Some commands leave no trace, and some transcripts cannot be read. A message that Claude Code has
# accepted, and has not refused within this time, counts as delivered.
_REFUSAL_TIMEOUT_S = 8


_UNCONFIRMED = Outcome(
    "failed", "It was typed, but the agent did not confirm it. Look before you resend."
)


@dataclass
class Delivery:
    """One delivery attempt. After an error or restart, the next resumes from the stored message."""

    agent: Agent
    message: MessageRecord
    save: Callable[[], None]
    set_note: Callable[[str], None]

    def __post_init__(self) -> None:
        self.session, self.leftovers = self.agent.session, self.agent.memory(LeftoverPrompts)
        self._typed = input_box.as_typed(self.message.text)
        self._is_command = input_box.slash_command(self._typed) is not None
        self._conversation = self.session.state.claude_session_id
        self._has_pasted = self._has_closed_menu = False
        self._entered_at: float | None = None
        self._has_left_box = False
        self._last_obstacle: str | None = None

    async def run(self) -> Outcome | None:
        """Return the outcome, or None if other code has already taken the message off the queue."""
        message = self.message
        while message.state == "queued":
            if not message.typed_in_run:
                await self._type()
            elif outcome := await self._confirm():
                return outcome
        return None

    async def _type(self) -> None:
        session, message = self.session, self.message
        if why := wait_reason(session):
            self.set_note(why)
            await self.agent.until(
                lambda: wait_reason(session) != why or message.state != "queued", None
            )
            return
        async with self.agent.keyboard:
            obstacle = await self._obstacle()
            if obstacle is None and message.state == "queued":
                await self._mark_as_typed()
                if not message.images:
                    await self.agent.paste(self._typed)
        last_obstacle, self._last_obstacle = self._last_obstacle, obstacle
        if obstacle:
            if obstacle == last_obstacle:  # Once may be only a screen that was half drawn.
                self.set_note(obstacle)
            await asyncio.sleep(_RECHECK_S)
        elif message.typed_in_run and message.images:
            await self._paste_with_images()
        self._has_pasted = bool(message.typed_in_run)

    async def _obstacle(self) -> str | None:
        """Say what keeps the text from going into an empty input box now."""
        try:
            keys_of(self.session, keybindings.SUBMIT)
        except WrongState as error:
            return f"Waits for a key that sends it. {error}"
        poll = await self.agent.poll_now()
        if poll.screen and poll.screen.limit_menu and not self._has_closed_menu:
            # Press Esc only once: at the prompt, two presses open the rewind menu.
            self._has_closed_menu = True
            await self.agent.press(keys_of(self.session, keybindings.CANCEL_DIALOG))
        if await self.leftovers.clear(poll):
            poll = await self.agent.poll_now()
        if why := wait_reason(self.session):
            return why
        if view_of(poll) == "dialog" or poll.draft is None:
            return "Waits for the terminal to show its input box."
        if poll.draft:
            return "Waits for the draft in the terminal to be sent or cleared."
        return None

    async def _mark_as_typed(self) -> None:
        message = self.message
        with transcript_of(self.session) as transcript:
            message.transcript_offset = transcript.seek(0, os.SEEK_END)
        message.typed_in_run, message.note = self.session.run, None
        self._conversation = self.session.state.claude_session_id
        self.save()
        await self.agent.committed()

    async def _paste_with_images(self) -> None:
        """A path that is pasted alone becomes an attachment, once the CLI has read the file."""
        keyboard = self.agent.keyboard
        for count, image in enumerate(self.message.images, 1):
            async with keyboard:
                await self.agent.paste(await self.agent.share_image(Path(image)))
            await self.agent.poll_until(partial(_has_images, count), _ATTACH_TIMEOUT_S)
        async with keyboard:
            await self.agent.paste(self._typed)

    async def _confirm(self) -> Outcome | None:
        """Submit the text and wait for confirmation.

        Return None if the message is no longer queued or must be retyped.
        """
        session, message = self.session, self.message
        deadline, is_accepted = time.monotonic() + _CONFIRM_TIMEOUT_S, False
        while message.state == "queued" and message.typed_in_run:
            is_gone = session.state.ended or session.run != message.typed_in_run
            receipt = await asyncio.to_thread(self._receipt)
            is_late = time.monotonic() > deadline
            if outcome := self._outcome(receipt, is_gone=is_gone, is_late=is_late):
                return outcome
            is_deferred = receipt is not None and receipt.outcome == "deferred"
            if is_deferred:
                message.deferred = True
                self.set_note(_DEFERRED)
            self._has_left_box = self._has_left_box or receipt is not None
            was_accepted = is_accepted
            is_accepted = message.submitted or (self._is_command and self._has_left_box)
            if is_accepted != was_accepted or (is_deferred and session.state.phase == "working"):
                deadline = time.monotonic() + _REFUSAL_TIMEOUT_S
            elif is_late:
                return DELIVERED if is_accepted else _UNCONFIRMED
            if not (receipt or message.submitted):
                poll = await self._submit()
                if self._is_command and self._has_left_box and view_of(poll) == "dialog":
                    return DELIVERED  # It has opened the command's own dialog.
            pause_s = _RECHECK_S if is_deferred else 0.1 if self._entered_at else 0.03
            await self.agent.until(lambda: message.state != "queued", pause_s)
        return None

    def _receipt(self) -> receipts.Receipt | None:
        # A conversation that has moved to a background job gets a new transcript with this turn.
        has_moved = self.session.state.claude_session_id != self._conversation
        offset = 0 if has_moved else self.message.transcript_offset
        with transcript_of(self.session) as transcript:
            return receipts.find(transcript, offset, self._typed)

    def _outcome(
        self, receipt: receipts.Receipt | None, *, is_gone: bool, is_late: bool
    ) -> Outcome | None:
        session, message = self.session, self.message
        if receipt and receipt.outcome == "refused":
            return Outcome("failed", receipt.reason)
        if receipt and receipt.outcome == "deferred" and not message.submitted:
            why = "The agent ended before it had run this command."
            return Outcome("failed", why) if is_gone else None
        hook_is_due = session.state.hook_at and not (message.submitted or self._is_command)
        if receipt and hook_is_due and not (is_gone or is_late):
            return None  # Until the hook arrives, the status does not show the new turn.
        if receipt:
            if not session.state.hook_at and not self._is_command and not is_gone:
                self.agent.observe(seen.PhaseSeen(at=now_ms(), phase="working"))
            return DELIVERED
        # Commands such as /clear and /exit end the conversation, and write nothing more to it.
        has_moved_on = is_gone or session.state.claude_session_id != self._conversation
        if has_moved_on and (message.submitted or (self._is_command and self._entered_at)):
            return DELIVERED
        return _UNCONFIRMED if is_gone else None

    async def _submit(self) -> seen.Polled:
        """Press Enter, but only if the input box holds this message's text."""
        session, message = self.session, self.message
        async with self.agent.keyboard:
            poll = await self.agent.poll_now()
            if message.submitted or message.state != "queued" or self._has_left_box:
                return poll  # If the text is in the box now, an interrupt has put it back.
            if input_box.contains_only(poll.draft, self._typed, len(message.images)):
                now = time.monotonic()
                if self._entered_at is None or now - self._entered_at > _ENTER_AGAIN_S:
                    self._entered_at = now
                    await self.agent.press(keys_of(session, keybindings.SUBMIT))
            elif self._entered_at:
                self._has_left_box = poll.draft == "" or view_of(poll) == "dialog"
            elif self._has_pasted and await self.leftovers.clear(poll, self._typed):
                # A leftover prompt appeared late and mixed with the text. Neither was submitted, so
                # the message can be retyped.
                message.typed_in_run = None
                self.save()
        return poll


def _has_images(count: int, poll: seen.Polled) -> bool:
    return input_box.count_images(poll.draft) >= count
