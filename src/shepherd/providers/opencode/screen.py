"""Reads OpenCode's screen and answers its dialogs, for when there is no control channel."""

import re
from zlib import crc32

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.errors import BadInput
from shepherd.domain.observations import Dialog, Ending, Screen
from shepherd.domain.screen_text import plain_text
from shepherd.domain.text import one_line

_BAR = "┃"  # It runs down the left of the input box, of a dialog, a prompt and an error.
_BOX_END = "╹▀▀▀"
_BUSY = re.compile(r"esc (again to )?interrupt")
_TURN_FOOTER = re.compile(
    r"▣ .* · (?:(?P<interrupted>interrupted)|(?P<took>[\d.]+[mshd][\w .]*?))\b"
)
_OPTION = re.compile(r"\d\. (.+)")
_MOVING = re.compile(r"[\d■⬝⠀-⣿]")  # Timers and spinners.


def read(captured: str) -> Screen:
    text = plain_text(captured)
    progress = crc32(_MOVING.sub("", text).encode(errors="replace"))
    above, has_box, footer = text.rpartition(_BOX_END)
    lines = [line.strip() for line in (above if has_box else text).strip().splitlines()]
    panel = _take_panel(lines)
    if not has_box:
        if dialog := _dialog(panel):
            return Screen(dialog=dialog, progress=progress)
        return Screen(message=one_line(" ".join([*lines, *panel][-3:])), progress=progress)
    ending, message = _ending([line for line in lines if line])
    return Screen(
        draft="",
        busy=bool(_BUSY.search(footer)),
        retrying="[retrying" in footer,
        ending=ending,
        message=one_line(message),
        progress=progress,
    )


def key_for(dialog: Dialog, answer: Answer) -> str:
    index = None if answer.option is None else option_index(dialog.options, answer.option)
    if answer.decision == "deny":
        return "Escape"
    if dialog.kind == "permission":
        # "Allow once" is selected at first, and "Allow always" would ask to be confirmed.
        return "Escape" if index else "Enter"
    if index is None:
        raise BadInput("Answer this question with an `option`, or use `shepherd attach`.")
    return str(index + 1)


def _take_panel(lines: list[str]) -> list[str]:
    """Remove the last block that has a bar, and return its text."""
    panel: list[str] = []
    while lines and (lines[-1].startswith(_BAR) or not (panel or lines[-1])):
        panel.insert(0, lines.pop().removeprefix(_BAR).strip())
    return [line for line in panel if line]


def _dialog(panel: list[str]) -> Dialog | None:
    text = "\n".join(panel[:-1])
    content = "".join(text.split())
    if len(panel) > 2 and "Permission required" in panel[0] and "Allow once" in "".join(panel[-2:]):
        asked = next((line for line in panel if line.startswith("$ ")), panel[1])
        options: tuple[str, ...] = ("Allow once", "Reject")
        return Dialog(kind="permission", title=asked, text=text, options=options, content=content)
    if len(panel) > 2 and "esc dismiss" in panel[-1]:
        options = tuple(found[1] for found in map(_OPTION.fullmatch, panel) if found)[:-1]
        return Dialog(kind="question", title=panel[0], text=text, options=options, content=content)
    return None


def _ending(lines: list[str]) -> tuple[Ending | None, str]:
    """Say how the last turn on the screen ended, and with which words."""
    if not (lines and lines[-1].startswith("▣")):
        return None, ""
    footer = _TURN_FOOTER.match(lines.pop())
    if footer and footer["interrupted"]:
        return "interrupted", ""
    if lines and lines[-1].startswith(_BAR) and not footer:
        return "error", " ".join(_take_panel(lines)[-1:])
    return "finished", lines[-1] if lines else ""
