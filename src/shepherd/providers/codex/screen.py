"""Reads Codex's screen, for the UI's own dialogs and for when there is no control channel."""

import re
from zlib import crc32

from msgspec.structs import replace

from shepherd.domain.observations import Ending, Screen
from shepherd.domain.screen_text import plain_text
from shepherd.domain.text import one_line
from shepherd.providers import menus

_INPUT_BOX = re.compile(r"(?m)^─{8,}\n› ?.*\n(?:.*\n){0,12}?─{8,}$")
_KINDS = {
    "Implement this plan?": "plan",
    "Would you like to ": "permission",
    "Allow ": "permission",
}
_MAX_HEADING_LINES = 5
_MOVING = re.compile(r"[\d•◦▸⠀-⣿]")  # Timers and spinners.


def read(captured: str) -> Screen:
    text = plain_text(captured)
    progress = crc32(_MOVING.sub("", text).encode(errors="replace"))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if boxes := list(_INPUT_BOX.finditer(text)):  # A list in the conversation is no menu.
        ending, message = _ending(text[: boxes[-1].start()])
        busy = "esc to interrupt" in "".join(lines[-12:])
        return Screen(draft="", busy=busy, ending=ending, message=message, progress=progress)
    if (menu := menus.find(text)) is None:
        return Screen(message=one_line(" ".join(lines[-3:])), progress=progress)
    for line in reversed(menu.above):
        for start, kind in _KINDS.items():
            if line.startswith(start):
                dialog = replace(menus.as_dialog(menu, line), kind=kind)
                return Screen(dialog=dialog, progress=progress)
    asked = next((line for line in reversed(menu.above) if "?" in line), None)
    is_alone = 0 < len(menu.above) <= _MAX_HEADING_LINES  # No conversation is above it.
    title = asked or (menu.above[0] if is_alone else "A menu is open in its terminal")
    return Screen(dialog=menus.as_dialog(menu, title), progress=progress)


def _ending(conversation: str) -> tuple[Ending | None, str]:
    """An answer begins with a bullet, a failure with a square, and a prompt with an arrow."""
    entries = re.findall(r"(?m)^([•■›]) (.*(?:\n(?![•■›▸]).+)*)", conversation)
    mark, words = entries[-1] if entries else ("›", "")
    if mark == "›":
        return None, ""
    if mark == "•":
        return "finished", one_line(words)
    if words.startswith("Conversation interrupted"):
        return "interrupted", ""
    return "limit" if re.search(r"usage limit|status: 429", words) else "error", one_line(words)
