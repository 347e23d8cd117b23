"""Answers a dialog with key presses when no hook is held, checking the screen before each key."""

import asyncio
import time
from collections.abc import Callable

from shepherd.domain.answers import Answer
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.observations import Dialog, Polled
from shepherd.domain.poll_rules import dialog_of, shows
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.hosts.protocol import Host
from shepherd.providers.claude import decisions, input_box
from shepherd.providers.claude.screen import dialog_content
from shepherd.providers.claude.tool_calls import questions
from shepherd.sessions.status.poller import Poller

_TIMEOUT_S = 4
_SETTLE_S = 0.4  # A dialog ignores answers for its first 0.15 s, although its cursor already moves.
_WAKE_TRIES = 5
_WAKE_TIMEOUT_S = 1
_SUBMIT = "Submit answers"


class DialogKeys:
    """One answer to one request. The caller holds the session's keyboard lock."""

    def __init__(self, poller: Poller, host: Host, session: SessionRecord) -> None:
        self._poller, self._host, self._session = poller, host, session
        # The content of the last dialog seen, and when it appeared.
        self._content: str | None = None
        self._shown_at = 0.0

    async def answer(self, request: OpenRequest, details: Json, answer: Answer) -> None:
        state = self._session.state
        poll = await self._poll_until(lambda p: shows(p, request))
        dialog = dialog_of(poll)
        other_matches = [r for r in state.requests if r.digest != request.digest and shows(poll, r)]
        if dialog is None or not shows(poll, request) or other_matches:
            raise self._not_shown()
        if poll.draft:
            raise WrongState(
                "A draft in the terminal keeps this dialog from taking keys. "
                f"Send or clear it with `shepherd attach {self._session.name}`."
            )
        if request.kind == "question" and answer.decision == "allow":
            answers = decisions.answers_to(details, answer)
            await self._wait_until_responsive(dialog)
            await self._answer_questions(details, answers)
        elif (index := decisions.dialog_option(dialog, answer)) is not None:
            await self._choose(await self._wait_until_responsive(dialog), index)
        else:
            await self._close_with_key(await self._wait_until_responsive(dialog), "Escape")

    async def _answer_questions(self, details: Json, answers: dict[str, str]) -> None:
        for question in questions(details):
            await self._answer_question(question["question"], answers[question["question"]])
        dialog = dialog_of(await self._poller.poll_now(self._session))
        if dialog and dialog.kind == "question" and dialog.options[:1] == (_SUBMIT,):
            await self._choose(dialog, 0)

    async def _answer_question(self, question: str, reply: str) -> None:
        dialog = await self._wait_for_dialog(lambda d: dialog_content(question) in d.content)
        if dialog.ticked is None and reply in dialog.options:
            await self._choose(dialog, dialog.options.index(reply))
        elif dialog.ticked is None:
            await self._host.paste(self._session, input_box.as_typed(reply).strip())
            await self._wait_for_dialog(lambda d: d.content == dialog.content and d != dialog)
            await self._close_with_key(dialog, "Enter")
        else:
            labels = [reply] if reply in dialog.options else [r.strip() for r in reply.split(",")]
            if not set(labels) <= set(dialog.options):
                raise BadInput(
                    f"Choose from {', '.join(dialog.options[:-1])}, or use the terminal."
                )
            wanted = {dialog.options.index(label) for label in labels}
            for index in sorted(wanted ^ set(dialog.ticked)):
                dialog = await self._press_within(dialog, str(index + 1))
            await self._close_with_key(dialog, "Right")

    async def _wait_until_responsive(self, dialog: Dialog) -> Dialog:
        """Press an arrow key until the cursor moves, which shows that the agent reads input."""
        if dialog.selected is None or len(dialog.options) < 2:
            return dialog
        key = "Up" if dialog.selected else "Down"

        def has_reacted(poll: Polled) -> bool:
            now = dialog_of(poll)
            return now is None or _has_moved(dialog, now)

        for earlier_keys in range(_WAKE_TRIES):
            await self._host.press(self._session, (key,))
            poll = await self._poll_until(has_reacted, _WAKE_TIMEOUT_S)
            now = dialog_of(poll)
            if now and (now.content, now.selected) == (dialog.content, dialog.selected):
                continue
            if earlier_keys:  # Earlier presses may be delayed rather than dropped.
                await asyncio.sleep(_SETTLE_S)
            if earlier_keys or not has_reacted(poll):
                poll = await self._poll_until(has_reacted)
            if (now := dialog_of(poll)) and _has_moved(dialog, now):
                return now
            break
        raise self._not_shown()

    async def _choose(self, dialog: Dialog, index: int) -> None:
        for _ in dialog.options:
            if dialog.selected is not None and dialog.selected != index:
                key = "Down" if dialog.selected < index else "Up"
                dialog = await self._press_within(dialog, key)
        if dialog.selected != index:
            raise self._not_shown()
        await self._close_with_key(dialog, "Enter")

    async def _press_within(self, dialog: Dialog, key: str) -> Dialog:
        """Press a key that moves within the dialog, and return the dialog as it then stands."""
        await self._host.press(self._session, (key,))
        return await self._wait_for_dialog(lambda now: _has_moved(dialog, now))

    async def _close_with_key(self, dialog: Dialog, key: str) -> None:
        """Press the key that closes the dialog, only once: a repeat could answer the next one."""
        since = self._since()
        await self._host.press(self._session, (key,))

        def has_left(poll: Polled) -> bool:
            shown = poll.screen.dialog if poll.screen else None
            return shown is None or shown.content != dialog.content or self._since() != since

        if not has_left(await self._poll_until(has_left)):
            raise WrongState("The dialog did not take the key. Try again, or use the terminal.")

    def _since(self) -> int | None:
        report = self._host.report(self._session)
        return report.since if report else None

    async def _wait_for_dialog(self, matches: Callable[[Dialog], bool]) -> Dialog:
        def found(poll: Polled) -> Dialog | None:
            dialog = dialog_of(poll)
            return dialog if dialog and matches(dialog) else None

        if dialog := found(await self._poll_until(found)):
            return dialog
        raise self._not_shown()

    async def _poll_until(
        self, condition: Callable[[Polled], object], timeout_s: float = _TIMEOUT_S
    ) -> Polled:
        """Poll until the condition holds and any dialog has been shown for `_SETTLE_S`.

        On a timeout, return the last poll.
        """

        def is_ready(poll: Polled) -> bool:
            dialog, now = dialog_of(poll), time.monotonic()
            if (content := dialog.content if dialog else None) != self._content:
                self._content, self._shown_at = content, now
            is_settled = dialog is None or now - self._shown_at >= _SETTLE_S
            return is_settled and bool(condition(poll))

        return await self._poller.poll_until(self._session, is_ready, timeout_s)

    def _not_shown(self) -> WrongState:
        return WrongState(
            "The terminal does not clearly show this request, so it was not answered. "
            f"Answer it with `shepherd attach {self._session.name}`."
        )


def _has_moved(before: Dialog, now: Dialog) -> bool:
    """Say whether the selection changed. A half-drawn screen may lack text or the cursor."""
    has_lost_cursor = now.selected is None and before.selected is not None
    is_whole = now.content == before.content and not has_lost_cursor
    return is_whole and (now.selected, now.ticked) != (before.selected, before.ticked)
