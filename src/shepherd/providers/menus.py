"""Reads and answers a terminal's numbered menu, in which a digit chooses at once."""

import re
from collections.abc import Callable
from typing import NamedTuple

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.observations import Dialog
from shepherd.domain.poll_rules import dialog_of, shows
from shepherd.domain.state import OpenRequest
from shepherd.providers.protocol import Agent

_OPTION = re.compile(r"(?P<cursor>[›❯●>] )?(?P<number>[1-9])\. +(?P<label>\S.*?)(?: {2,}.*)?")
_FRAME = " │╭╮╰╯─"
_MAX_TEXT_LINES = 12
_TIMEOUT_S = 5


class Menu(NamedTuple):
    above: list[str]  # The last lines before its options.
    options: tuple[str, ...]
    selected: int


def find(screen: str) -> Menu | None:
    """Return the last list that counts from 1 and has a cursor. The screen is plain text."""
    lines = [line.strip(_FRAME) for line in screen.splitlines()]
    found = [(row, option) for row, line in enumerate(lines) if (option := _OPTION.fullmatch(line))]
    count = int(found[-1][1]["number"]) if found else 0
    options = [option for _, option in found[-count:]]
    if count < 2 or [int(option["number"]) for option in options] != list(range(1, count + 1)):
        return None
    selected = [index for index, option in enumerate(options) if option["cursor"]]
    if len(selected) != 1:
        return None
    above = [line for line in lines[: found[-count][0]] if line][-_MAX_TEXT_LINES:]
    return Menu(above, tuple(option["label"] for option in options), selected[0])


def as_dialog(menu: Menu, title: str) -> Dialog:
    text = "\n".join(menu.above)
    return Dialog(
        kind="dialog",
        title=title,
        text=text,
        options=menu.options,
        selected=menu.selected,
        content="".join("".join((text, *menu.options)).split()),
    )


async def answer(agent: Agent, request: OpenRequest, given: Answer) -> None:
    await press(agent, request, lambda dialog: str(_option_for(dialog.options, given) + 1))


async def press(agent: Agent, request: OpenRequest, key_for: Callable[[Dialog], str]) -> None:
    """Press one key, and only while the screen shows this request's own menu."""
    remedy = f"Answer it with `shepherd attach {agent.session.name}`."
    poll = await agent.poll_until(lambda poll: shows(poll, request), _TIMEOUT_S)
    dialog = dialog_of(poll)
    if dialog is None or not dialog.options or not shows(poll, request):
        raise WrongState(f"The terminal does not show this request's options. {remedy}")
    await agent.press([key_for(dialog)])
    if shows(await agent.poll_until(lambda poll: not shows(poll, request), _TIMEOUT_S), request):
        raise WrongState(f"The key was pressed, but the dialog is still open. {remedy}")


def _option_for(options: tuple[str, ...], given: Answer) -> int:
    """A plain yes is only ever the first option, because later ones tend to grant more."""
    if given.option is not None:
        return option_index(options, given.option)
    if given.decision == "allow" and re.match(r"Yes\b|Allow once", options[0]):
        return 0
    if given.decision == "deny":
        for index, label in enumerate(options):
            if re.match(r"No\b", label):
                return index
    word = "yes" if given.decision == "allow" else "no"
    raise BadInput(f"This dialog has no plain {word}. Name an `option`, or use `shepherd attach`.")
