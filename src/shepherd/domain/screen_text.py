"""The text of a captured terminal screen."""

import re

# A colour, whose parameters are the group, or a link.
ESCAPE = re.compile(r"\x1b(?:\[([0-9;:]*)m|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_TITLE = re.compile(r"\x1b\]2;([^\x07]*)\x07")


def with_title(captured: str, title: str) -> str:
    """Put the pane's title before a screen, as the escape sequence that sets it."""
    return f"\x1b]2;{title}\x07{captured}"


def title_of(captured: str) -> str:
    found = _TITLE.match(captured)
    return found[1].strip() if found else ""


def plain_text(captured: str) -> str:
    return "\n".join(line.rstrip(" ") for line in ESCAPE.sub("", captured).split("\n")).rstrip()
