"""Types a message, but only one that the user asked for, and only at the empty prompt."""

import asyncio
from collections.abc import Callable

from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.messages import DELIVERED, MessageRecord, Outcome, wait_reason
from shepherd.domain.observations import PhaseSeen, Polled
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import squash, visible
from shepherd.providers.protocol import Agent
from shepherd.system.clock import now_ms
from shepherd.system.patterns import last_match

_RECHECK_S = 0.4
_SHOWN_TIMEOUT_S = 15
_TAKEN_TIMEOUT_S = 10
_AFTER_PASTE_S = 0.2  # Some CLIs take an Enter that follows a paste at once for a line break.
_TAIL_CHARS = 40
_UNCONFIRMED = Outcome(
    "failed", "It was typed, but the agent was not seen to take it. Look before you resend."
)
_NOT_SHOWN = Outcome(
    "failed",
    "It was typed, but its prompt did not show it, so Enter was not pressed. Look at its terminal.",
)


async def deliver(
    definition: AgentDefinition,
    agent: Agent,
    message: MessageRecord,
    save: Callable[[], None],
    set_note: Callable[[str], None],
) -> Outcome | None:
    session = agent.session
    if refusal := _refusal(definition, session, message):
        return Outcome("failed", refusal)
    if message.typed_in_run:
        return _UNCONFIRMED
    while message.state == "queued":
        if why := _obstacle(session):
            set_note(why)
            await agent.until(lambda: _obstacle(session) != why or message.state != "queued", None)
            continue
        async with agent.keyboard:
            poll = await agent.poll_now()
            if poll.draft == "" and not _obstacle(session) and message.state == "queued":
                message.typed_in_run, message.note = session.run, None
                save()
                await agent.committed()
                if outcome := await _type(agent, definition, _as_typed(definition, message.text)):
                    return outcome
                message.typed_in_run = None
                save()
        set_note(
            "Waits for the text in its input box to be sent or cleared."
            if poll.draft
            else "Waits for its terminal to show the prompt."
        )
        await asyncio.sleep(_RECHECK_S)
    return None


def _refusal(
    definition: AgentDefinition, session: SessionRecord, message: MessageRecord
) -> str | None:
    if not definition.screen.idle:
        return (
            "Shepherd cannot see when it is safe to type, because the agent's definition has no "
            f"`screen.idle` pattern. Type it with `shepherd attach {session.name}`."
        )
    if not (message.from_user or message.requested):
        return (
            f"Shepherd types nothing into {definition.label} unless you ask, because text and "
            "Enter could approve a dialog. Send it yourself if you want it sent."
        )
    return None


def _obstacle(session: SessionRecord) -> str | None:
    is_working = session.state.phase == "working"
    return wait_reason(session) or ("Waits for the turn to end." if is_working else None)


def _as_typed(definition: AgentDefinition, text: str) -> str:
    """The final space keeps Enter from continuing a line or choosing a completion."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return visible(text.strip() if definition.multiline else " ".join(text.split())) + " "


async def _type(agent: Agent, definition: AgentDefinition, text: str) -> Outcome | None:
    """Return None if nothing was typed, because the prompt has gone meanwhile."""
    whole = squash(text)

    async def screen() -> str:
        return squash((await agent.screen_text())["text"])

    def is_in_box(poll: Polled) -> bool:
        shown = squash(poll.draft or "")
        is_folded = (found := last_match(definition.screen.pasted, poll.draft or "")) and (
            found[0] == poll.draft
        )
        has_scrolled = len(shown) > _TAIL_CHARS and whole.endswith(shown)
        return shown == whole or has_scrolled or bool(is_folded)

    async def is_shown() -> bool:
        """A pattern that does not capture the draft leaves only the screen's text to go by."""
        now, poll = await screen(), await agent.poll_now()
        if poll.screen is None or poll.screen.dialog or poll.screen.busy:
            return False
        if poll.draft:
            return is_in_box(poll)
        return now != before and now.endswith(whole[-_TAIL_CHARS:])

    before = await screen()
    if (await agent.poll_now()).draft != "":
        return None
    await agent.paste(text)
    deadline, sightings = now_ms() + _SHOWN_TIMEOUT_S * 1000, 0
    while (sightings := sightings + 1 if await is_shown() else 0) < 2:
        if now_ms() > deadline:
            return _NOT_SHOWN
        await asyncio.sleep(_AFTER_PASTE_S)
    # Enter is never repeated: a CLI that is only slow would keep it for its next dialog.
    await agent.press(["Enter"])
    deadline = now_ms() + _TAKEN_TIMEOUT_S * 1000
    while await is_shown():
        if now_ms() > deadline:
            return _UNCONFIRMED
        await asyncio.sleep(_AFTER_PASTE_S)
    if not text.startswith("/"):  # A slash command usually starts no turn.
        agent.observe(PhaseSeen(at=now_ms(), phase="working"))
    return DELIVERED
