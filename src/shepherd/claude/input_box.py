"""How text must be typed so that Claude Code takes it as a message."""

import re

from shepherd.domain.text import squash, visible

CLEAR_DRAFT = ("C-c",)  # Only with a draft: a second one on an empty box exits.
INTERRUPT = ("Escape",)
STOP_BACKGROUND_AGENTS = ("C-x", "C-k", "C-x", "C-k")

_EXIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
_SLASH_COMMAND = re.compile(r"\s*/[\w:.-]+(?:\s|$)")
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_IMAGE = re.compile(r"\[Image\s+#\d+\]")
_MARKUP = re.compile(rf"</?pasted_content[^<>]*>|{_IMAGE.pattern}")


def as_typed(text: str) -> str:
    """Return what to paste so that the text arrives as text, and is never obeyed as keys."""
    text = visible(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip()
    if text.strip() in _EXIT_WORDS:
        text += "."
    if text.startswith("!"):  # It would run in a shell.
        text = " " + text
    # With no space, Enter would continue a line ending in `\`, or complete `@file` or `:emoji`.
    return text + " "


def is_slash_command(text: str) -> bool:
    return bool(_SLASH_COMMAND.match(text))


def holds(draft: str | None, text: str, image_count: int = 0) -> bool:
    """Say whether the box holds this text and nothing else. A long paste is shown folded."""
    if not draft:
        return False
    if image_count:
        draft = _IMAGE.sub("", draft, count=image_count)
    shown, whole = squash(draft), squash(text)
    if is_slash_command(text) and re.fullmatch(r"[\[<].*", shown.removeprefix(whole)):
        return shown.startswith(whole)  # The box hints at the command's arguments.
    # A box that has scrolled shows only the end.
    return shown == whole or (len(shown) > 40 and whole.endswith(shown)) or _is_folded(draft)


def confirms(prompt: str, typed: str) -> bool:
    """Say whether a submitted prompt is the typed text. The CLI wraps pastes and widens tabs."""
    return squash(_MARKUP.sub("", prompt)) == squash(_MARKUP.sub("", typed))


def count_images(draft: str | None) -> int:
    return len(_IMAGE.findall(draft or ""))


def _is_folded(draft: str) -> bool:
    return bool(_FOLDED.fullmatch(" ".join(draft.split())))
