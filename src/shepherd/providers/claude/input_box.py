"""Rules for typing a message into Claude Code's input box, and for checking that it arrived."""

import re

from shepherd.domain.text import squash, visible

# Send this only if there is a draft. Pressed twice on an empty box, it exits Claude Code.
CLEAR_DRAFT = ("C-c",)

_EXIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
_SLASH_COMMAND = re.compile(r"\s*(/[\w:.-]+)(?:\s|$)")
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_FOLDED_FROM_LINES, _FOLDED_FROM_CHARS = 4, 800
_IMAGE = re.compile(r"\[Image\s+#\d+\]")
_MARKUP = re.compile(rf"</?pasted_content[^<>]*>|{_IMAGE.pattern}")


def as_typed(text: str) -> str:
    """Return the text to paste, escaped so that no part of it acts as a key or a command."""
    text = visible(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip()
    if text.strip() in _EXIT_WORDS:
        text += "."
    if text.startswith("!"):  # It would run in a shell.
        text = " " + text
    # With no space, Enter would continue a line ending in `\`, or complete `@file` or `:emoji`.
    return text + " "


def slash_command(text: str) -> str | None:
    """Return the first word, with its slash, if Claude Code may take the text for a command."""
    found = _SLASH_COMMAND.match(text)
    return found[1] if found else None


def contains_only(draft: str | None, text: str, image_count: int = 0) -> bool:
    """Return whether the box contains only this text. A long paste appears as a placeholder."""
    if not draft:
        return False
    if image_count:
        draft = _IMAGE.sub("", draft, count=image_count)
    shown, whole = squash(draft), squash(text)
    if slash_command(text) and shown.startswith((f"{whole}[", f"{whole}<")):
        return True  # The box hints at the command's arguments.
    return _shows(shown, whole) or is_folded(draft)


def has_earlier_prompt(draft: str, prompt: str, pasted: str = "") -> bool:
    """Return whether the box has an earlier prompt unchanged, plus at most ``pasted``."""
    prompt = _MARKUP.sub("", prompt).strip()
    draft = _IMAGE.sub("", draft).strip()
    if is_folded(draft) and not pasted:
        hidden_lines = re.search(r"\+\s*(\d+)", draft)
        return prompt.count("\n") == (int(hidden_lines[1]) if hidden_lines else 0) and (
            prompt.count("\n") >= _FOLDED_FROM_LINES - 1 or len(prompt) >= _FOLDED_FROM_CHARS
        )
    shown, earlier, added = squash(draft), squash(prompt), squash(pasted)
    wholes = [earlier, earlier + added, added + earlier]
    if pasted and squash(_FOLDED.sub("", draft, count=1)) == earlier:
        return bool(earlier)
    return bool(earlier) and any(_shows(shown, whole) for whole in wholes)


def confirms(prompt: str, typed: str) -> bool:
    """Return whether a prompt is the typed text. The CLI tags pastes and expands tabs."""
    return squash(_MARKUP.sub("", prompt)) == squash(_MARKUP.sub("", typed))


def count_images(draft: str | None) -> int:
    return len(_IMAGE.findall(draft or ""))


def is_folded(draft: str) -> bool:
    return bool(_FOLDED.fullmatch(" ".join(draft.split())))


def _shows(shown: str, whole: str) -> bool:
    """A box that has scrolled shows only the end."""
    return shown == whole or (len(shown) > 40 and whole.endswith(shown))
