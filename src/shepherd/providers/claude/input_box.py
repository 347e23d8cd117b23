"""How text must be typed so that Claude Code takes it as a message."""

import re

from shepherd.domain.text import squash, visible

CLEAR_DRAFT = ("C-c",)  # Only with a draft: a second one on an empty box exits.
INTERRUPT = ("Escape",)
STOP_BACKGROUND_AGENTS = ("C-x", "C-k", "C-x", "C-k")

_EXIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
_SLASH_COMMAND = re.compile(r"\s*(/[\w:.-]+)(?:\s|$)")
_FOLDED = re.compile(r"\[Pasted text #\d+[^\]]*\]")
_FOLDED_FROM_LINES, _FOLDED_FROM_CHARS = 4, 800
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


def slash_command(text: str) -> str | None:
    """Return the first word, with its slash, if Claude Code may take the text for a command."""
    found = _SLASH_COMMAND.match(text)
    return found[1] if found else None


def holds(draft: str | None, text: str, image_count: int = 0) -> bool:
    """Say whether the box holds this text and nothing else. A long paste is shown folded."""
    if not draft:
        return False
    if image_count:
        draft = _IMAGE.sub("", draft, count=image_count)
    shown, whole = squash(draft), squash(text)
    if slash_command(text) and shown.startswith((f"{whole}[", f"{whole}<")):
        return True  # The box hints at the command's arguments.
    return _shows(shown, whole) or is_folded(draft)


def holds_again(draft: str, prompt: str, pasted: str = "") -> bool:
    """Say whether the box holds an earlier prompt unchanged, and at most ``pasted`` beside it."""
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
    """Say whether a submitted prompt is the typed text. The CLI wraps pastes and widens tabs."""
    return squash(_MARKUP.sub("", prompt)) == squash(_MARKUP.sub("", typed))


def count_images(draft: str | None) -> int:
    return len(_IMAGE.findall(draft or ""))


def is_folded(draft: str) -> bool:
    return bool(_FOLDED.fullmatch(" ".join(draft.split())))


def _shows(shown: str, whole: str) -> bool:
    """A box that has scrolled shows only the end."""
    return shown == whole or (len(shown) > 40 and whole.endswith(shown))
