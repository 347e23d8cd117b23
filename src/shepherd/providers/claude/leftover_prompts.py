"""Clears leftover prompts from the input box, where they would look like a person's draft.

Claude Code puts a prompt back in the box when its turn is interrupted before any output, and when a
hook blocks it. On a busy machine that happens seconds later, so a leftover is recognised by its
text and not by when it appears.
"""

import asyncio
import os
from collections import deque

from shepherd.domain.observations import Polled
from shepherd.domain.poll_rules import view_of
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import files, input_box
from shepherd.providers.protocol import Agent

_CLEAR_TIMEOUT_S = 1
_TRANSCRIPT_TAIL_BYTES = 2 * 1024 * 1024
_RECENT_PROMPTS = 3  # Claude Code's own notes of an interrupt count as prompts in the transcript.


class LeftoverPrompts:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._interrupted: tuple[int, str | None] | None = None
        self._clearing: tuple[int, str] | None = None

    def expect(self) -> None:
        """Record that Shepherd, not a person at the terminal, is interrupting this turn."""
        self._interrupted = _turn_of(self._agent.session)

    async def clear(self, poll: Polled, pasted: str = "") -> bool:
        """Clear the box if it holds a leftover, and say whether the key for that was pressed.

        ``pasted`` is text that Shepherd has since pasted but not submitted, which is cleared too.
        The caller holds the session's keyboard lock.
        """
        session, draft = self._agent.session, poll.draft
        if draft is None or self._clearing == (session.run, draft):
            return False  # The last key may still be unread, and a second would exit the agent.
        self._clearing = None
        if not draft or view_of(poll) in ("working", "dialog"):
            return False
        if not await self._is_leftover(poll, draft, pasted):
            return False
        if (await self._agent.poll_now()).draft != draft:
            return False
        self._clearing = session.run, draft
        await self._agent.press(input_box.CLEAR_DRAFT)
        after = await self._agent.poll_until(lambda p: p.draft == "", _CLEAR_TIMEOUT_S)
        if after.draft == "":
            self._clearing = None
        return True

    async def _is_leftover(self, poll: Polled, draft: str, pasted: str) -> bool:
        session, last = self._agent.session, self._agent.last_typed_message()
        text = input_box.as_typed(last.text) if last else session.first_prompt
        if last and last.state == "failed" and input_box.has_earlier_prompt(draft, text, pasted):
            return True
        # A person who has pressed Esc in the terminal may want to edit the prompt.
        if poll.attended and self._interrupted != _turn_of(session):
            return False
        if input_box.is_folded(draft) and session.state.phase != "interrupted":
            return False  # Its text is hidden, so it may be something that a person pasted.
        prompts = [text, *await asyncio.to_thread(_recent_prompts, session)]
        return any(input_box.has_earlier_prompt(draft, prompt, pasted) for prompt in prompts)


def _turn_of(session: SessionRecord) -> tuple[int, str | None]:
    return session.run, session.state.prompt_id


def _recent_prompts(session: SessionRecord) -> deque[str]:
    with files.transcript_of(session) as transcript:
        start = max(transcript.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES, 0)
        return deque(files.prompts_after(transcript, start), _RECENT_PROMPTS)
