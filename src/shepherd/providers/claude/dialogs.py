"""Answers a dialog with key presses when no hook is held, checking the screen before each key."""

import asyncio
import time
from collections.abc import Callable

from shepherd.domain.answers import Answer
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.observations import Dialog, Polled
from shepherd.domain.poll_rules import dialog_of, shows
from shepherd.domain.questions import answers_to, options_of, questions
from shepherd.domain.responses import Json
from shepherd.domain.state import OpenRequest
from shepherd.providers.claude import decisions, input_box, keybindings, server_list
from shepherd.providers.claude.keybindings import Keys, keys_of
from shepherd.providers.claude.screen import dialog_content
from shepherd.providers.protocol import Agent

_TIMEOUT_S = 4
_START_TIMEOUT_S = 20  # Version 2.1.212 leaves a start-up dialog on screen until it has started.
_SETTLE_S = 0.4  # A dialog ignores answers for its first 0.15 s, although its cursor already moves.
_WAKE_TRIES = 5
_WAKE_TIMEOUT_S = 1
_SUBMIT = "Submit answers"


class DialogKeys:
    """One answer to one request. The caller holds the session's keyboard lock."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._session = agent, agent.session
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
            answers = answers_to(details, answer)
            await self._wait_until_responsive(dialog)
            await self._answer_questions(details, answers)
        elif server_list.is_server_list(dialog):
            wanted = server_list.chosen(dialog, options_of(request, details), answer)
            await self._enable_servers(await self._wait_until_responsive(dialog), wanted)
        elif (index := decisions.dialog_option(dialog, answer)) is not None:
            await self._choose(await self._wait_until_responsive(dialog), index)
        else:
            cancel = self._keys(keybindings.CANCEL_DIALOG)
            await self._close_with_key(await self._wait_until_responsive(dialog), cancel)

    async def _enable_servers(self, dialog: Dialog, wanted: set[str]) -> None:
        if not wanted:
            await self._close_with_key(dialog, self._keys(keybindings.REJECT_SERVERS))
            return
        if len(dialog.input["servers"]) == dialog.input["serverCount"]:
            for index, name in enumerate(dialog.input["servers"]):
                if (index in (dialog.ticked or ())) != (name in wanted):
                    dialog = await self._press_within(await self._move(dialog, index), ("Space",))
            if {dialog.options[index] for index in dialog.ticked or ()} != wanted:
                raise self._not_shown()
        # Newer versions have a button below the servers. In older ones, Enter confirms anywhere.
        for _ in range(dialog.input["serverCount"]):
            if len(dialog.input["servers"]) not in (len(dialog.options), dialog.selected):
                dialog = await self._press_within(dialog, ("Down",))
        await self._close_with_key(dialog, ("Enter",))

    async def _answer_questions(self, details: Json, answers: dict[str, str]) -> None:
        for question in questions(details):
            await self._answer_question(question["question"], answers[question["question"]])
        dialog = dialog_of(await self._agent.poll_now())
        if dialog and dialog.kind == "question" and dialog.options[:1] == (_SUBMIT,):
            await self._choose(dialog, 0)

    async def _answer_question(self, question: str, reply: str) -> None:
        dialog = await self._wait_for_dialog(lambda d: dialog_content(question) in d.content)
        if dialog.ticked is None and reply in dialog.options:
            await self._choose(dialog, dialog.options.index(reply))
        elif dialog.ticked is None:
            await self._agent.paste(input_box.as_typed(reply).strip())
            await self._wait_for_dialog(lambda d: d.content == dialog.content and d != dialog)
            await self._close_with_key(dialog, ("Enter",))
        else:
            labels = [reply] if reply in dialog.options else [r.strip() for r in reply.split(",")]
            if not set(labels) <= set(dialog.options):
                raise BadInput(
                    f"Choose from {', '.join(dialog.options[:-1])}, or use the terminal."
                )
            wanted = {dialog.options.index(label) for label in labels}
            for index in sorted(wanted ^ set(dialog.ticked)):
                dialog = await self._press_within(dialog, (str(index + 1),))
            await self._close_with_key(dialog, ("Right",))

    async def _wait_until_responsive(self, dialog: Dialog) -> Dialog:
        """Press an arrow key until the cursor moves, which shows that the agent reads input."""
        if dialog.selected is None or len(dialog.options) < 2:
            return dialog
        keys = self._arrow(dialog, down=not dialog.selected)

        def has_reacted(poll: Polled) -> bool:
            now = dialog_of(poll)
            return now is None or _has_moved(dialog, now)

        for earlier_keys in range(_WAKE_TRIES):
            await self._agent.press(keys)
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
        choose = self._keys(keybindings.CHOOSE_OPTION)
        await self._close_with_key(await self._move(dialog, index), choose)

    async def _move(self, dialog: Dialog, index: int) -> Dialog:
        for _ in dialog.options:
            if dialog.selected is not None and dialog.selected != index:
                keys = self._arrow(dialog, down=dialog.selected < index)
                dialog = await self._press_within(dialog, keys)
        if dialog.selected != index:
            raise self._not_shown()
        return dialog

    async def _press_within(self, dialog: Dialog, keys: Keys) -> Dialog:
        """Press a key that moves within the dialog, and return the dialog as it then stands."""
        await self._agent.press(keys)
        return await self._wait_for_dialog(lambda now: _has_moved(dialog, now))

    async def _close_with_key(self, dialog: Dialog, keys: Keys) -> None:
        """Press the key that closes the dialog, only once: a repeat could answer the next one."""
        since = self._since()
        await self._agent.press(keys)

        def has_left(poll: Polled) -> bool:
            shown = poll.screen.dialog if poll.screen else None
            return shown is None or shown.content != dialog.content or self._since() != since

        timeout_s = _START_TIMEOUT_S if self._session.state.phase == "starting" else _TIMEOUT_S
        if not has_left(await self._poll_until(has_left, timeout_s)):
            raise WrongState("The dialog did not take the key. Try again, or use the terminal.")

    def _keys(self, action: keybindings.Action) -> Keys:
        return keys_of(self._session, action)

    def _arrow(self, dialog: Dialog, *, down: bool) -> Keys:
        if dialog.ticked is not None:  # A list of tick boxes ignores the user's keybindings.
            return ("Down",) if down else ("Up",)
        return self._keys(keybindings.NEXT_OPTION if down else keybindings.PREVIOUS_OPTION)

    def _since(self) -> int | None:
        report = self._agent.report()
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

        return await self._agent.poll_until(is_ready, timeout_s)

    def _not_shown(self) -> WrongState:
        return WrongState(
            "The terminal does not clearly show this request, so it was not answered. "
            f"Answer it with `shepherd attach {self._session.name}`."
        )


def _has_moved(before: Dialog, now: Dialog) -> bool:
    """Say whether the selection changed. A half-drawn screen may lack text or the cursor."""
    has_lost_cursor = now.selected is None and before.selected is not None
    is_whole = now.content == before.content and not has_lost_cursor
    has_scrolled = now.input.get("servers") != before.input.get("servers")
    has_changed = (now.selected, now.ticked) != (before.selected, before.ticked)
    return is_whole and (has_changed or has_scrolled)
