"""Clears leftover prompts from the input box, where they would look like a person's draft.

Claude Code puts a prompt back in the box when its turn is interrupted before any output, and when a
hook blocks it. On a busy machine that happens seconds later, so a leftover is recognised by its
text and not by when it appears.
"""

import asyncio
import os
from collections import deque
from dataclasses import dataclass

from shepherd.domain.observations import Polled
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.hosts.registry import HostRegistry
from shepherd.providers.claude import files, input_box
from shepherd.sessions.conversations import open_transcript
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.poller import Poller
from shepherd.store import messages
from shepherd.store.database import Database

_CLEAR_TIMEOUT_S = 1
_TRANSCRIPT_TAIL_BYTES = 2 * 1024 * 1024
_RECENT_PROMPTS = 3  # Claude Code's own notes of an interrupt count as prompts in the transcript.


@dataclass(eq=False)
class LeftoverPrompts:
    _db: Database
    _registry: SessionRegistry
    _poller: Poller
    _hosts: HostRegistry

    def __post_init__(self) -> None:
        self._interrupted: dict[str, tuple[int, str | None]] = {}
        self._clearing: dict[str, tuple[int, str]] = {}

    def expect(self, session: SessionRecord) -> None:
        """Record that Shepherd, not a person at the terminal, is interrupting this turn."""
        self._interrupted[session.id] = _turn_of(session)

    async def clear(self, session: SessionRecord, poll: Polled, pasted: str = "") -> bool:
        """Clear the box if it holds a leftover, and say whether the key for that was pressed.

        ``pasted`` is text that Shepherd has since pasted but not submitted, which is cleared too.
        The caller holds the session's keyboard lock.
        """
        draft = poll.draft
        if draft is None or self._clearing.get(session.id) == (session.run, draft):
            return False  # The last key may still be unread, and a second would exit the agent.
        self._clearing.pop(session.id, None)
        if not draft or view_of(poll) in ("working", "dialog"):
            return False
        if not await self._is_leftover(session, poll, draft, pasted):
            return False
        if (await self._poller.poll_now(session)).draft != draft:
            return False
        self._clearing[session.id] = session.run, draft
        await self._hosts.of(session).press(session, input_box.CLEAR_DRAFT)
        after = await self._poller.poll_until(session, lambda p: p.draft == "", _CLEAR_TIMEOUT_S)
        if after.draft == "":
            del self._clearing[session.id]
        return True

    async def _is_leftover(
        self, session: SessionRecord, poll: Polled, draft: str, pasted: str
    ) -> bool:
        last = messages.last_typed(self._db, session.id)
        text = input_box.as_typed(last.text) if last else session.prompt
        if last and last.state == "failed" and input_box.has_earlier_prompt(draft, text, pasted):
            return True
        # A person who has pressed Esc in the terminal may want to edit the prompt.
        if poll.attended and self._interrupted.get(session.id) != _turn_of(session):
            return False
        if input_box.is_folded(draft) and session.state.phase != "interrupted":
            return False  # Its text is hidden, so it may be something that a person pasted.
        prompts = [text, *await asyncio.to_thread(_recent_prompts, session)]
        return any(input_box.has_earlier_prompt(draft, prompt, pasted) for prompt in prompts)


def _turn_of(session: SessionRecord) -> tuple[int, str | None]:
    return session.run, session.state.prompt_id


def _recent_prompts(session: SessionRecord) -> deque[str]:
    with open_transcript(session) as transcript:
        start = max(transcript.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES, 0)
        return deque(files.prompts_after(transcript, start), _RECENT_PROMPTS)
