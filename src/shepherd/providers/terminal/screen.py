"""Reads an agent's title and screen with the patterns of its definition."""

import re
from zlib import crc32

from msgspec.structs import replace

from shepherd.domain.agent_definitions import AgentDefinition, ScreenPatterns
from shepherd.domain.observations import Dialog, Ending, Screen
from shepherd.domain.screen_text import plain_text, title_of
from shepherd.domain.text import one_line, squash
from shepherd.providers import menus
from shepherd.system.patterns import Match, last_match

_MOVING = re.compile(r"[\d⠀-⣿]")  # Timers and spinners.
_LIKE_A_KEY = re.compile(r"(?<![\w-])(?=[\w-]*[\dA-Z])[\w-]{20,}", re.ASCII)
_BOX_TOP = re.compile(r"(?m)^ ?╭")
_FRAME = " │╭╮╰╯─"
_UNBOXED_LINES = 12


def read(definition: AgentDefinition, captured: str) -> Screen:
    text = plain_text(captured)
    try:
        if restart := last_match(definition.screen.restarted, text):
            text = text[restart.end() :]
            if not text:  # The title is left over too.
                return Screen()
        screen = _classify(definition, title_of(captured), text)
    except TimeoutError:
        screen = Screen(message=f"A pattern of {definition.table} takes too long on this screen.")
    return replace(screen, progress=crc32(squash(_MOVING.sub("", text)).encode(errors="replace")))


def _classify(definition: AgentDefinition, title: str, text: str) -> Screen:
    """A dialog comes before work, and work before the prompt, which is the order of safety."""
    in_title, on_screen = definition.title, definition.screen
    if last_match(in_title.waiting, title) or last_match(on_screen.waiting, text):
        return Screen(dialog=_dialog(definition, text))
    if last_match(in_title.working, title) or last_match(on_screen.working, text):
        return Screen(busy=True)
    prompt = last_match(on_screen.idle, text)
    title_agrees = not in_title.idle or last_match(in_title.idle, title)
    if not (definition.tells_turn_ends and title_agrees and (prompt or not on_screen.idle)):
        return Screen(message=one_line(" ".join(_lines(text)[-3:])))
    draft = (prompt.groupdict().get("input") or "") if prompt else ""
    ending, message = _last_ending(on_screen, text)
    return Screen(draft=draft.strip(), ending=ending, message=message)


def _last_ending(patterns: ScreenPatterns, text: str) -> tuple[Ending | None, str]:
    found: dict[Ending, Match | None] = {
        "finished": last_match(patterns.finished, text),
        "interrupted": last_match(patterns.interrupted, text),
        "error": last_match(patterns.error, text),
    }
    shown = [(match, ending) for ending, match in found.items() if match]
    if not shown:
        return None, ""
    match, ending = max(shown, key=lambda pair: pair[0].start())
    return ending, match.groupdict().get("message") or match[0]


def _dialog(definition: AgentDefinition, screen: str) -> Dialog:
    """Only the dialog's own lines identify it, since those above it may go on changing."""
    box_starts = [top.start() for top in _BOX_TOP.finditer(screen)]
    text = screen[box_starts[-1] :] if box_starts else screen
    lines = _lines(text) if box_starts else _lines(text)[-_UNBOXED_LINES:]
    # With a menu in each of two boxes, either of them could take a key.
    has_two_menus = len(box_starts) > 1 and menus.find(screen[box_starts[-2] : box_starts[-1]])
    menu = menus.find(text) if definition.digit_menus and not has_two_menus else None
    if menu:
        first = f"1. {squash(menu.options[0])}".replace(" ", "")
        rows = [row for row, line in enumerate(lines) if first in squash(line)]
        menu = menu._replace(above=lines[: rows[-1]] if rows else menu.above)
        dialog = menus.as_dialog(menu, _title(menu.above, is_boxed=bool(box_starts)))
    else:
        # A dialog that takes text may show an API key, and a request is stored and sent on.
        lines = [_LIKE_A_KEY.sub("[hidden]", line) for line in lines]
        title = _title(lines, is_boxed=bool(box_starts))
        shown = "\n".join(lines)
        content = squash(_MOVING.sub("", shown))
        dialog = Dialog(kind="dialog", title=title, text=shown, content=content)
    is_permission = last_match(definition.screen.permission, text)
    return replace(dialog, kind="permission") if is_permission else dialog


def _title(lines: list[str], *, is_boxed: bool) -> str:
    """Prefer a question. With no box, the upper lines may be older output, so start from below."""
    ordered = lines if is_boxed else lines[::-1]
    asked = (line for line in ordered if "?" in (line[0], line[-1]) or "? " in line)
    title = next(asked, ordered[0] if ordered else "A dialog is open in its terminal")
    return one_line(title.removeprefix("? "))


def _lines(text: str) -> list[str]:
    return [line for line in (line.strip(_FRAME) for line in text.split("\n")) if line]
