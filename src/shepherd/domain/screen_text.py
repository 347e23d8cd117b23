"""The text of a captured terminal screen."""

import re

# A colour, whose parameters are the group, or a link.
ESCAPE = re.compile(r"\x1b(?:\[([0-9;:]*)m|\][^\x07\x1b]*(?:\x07|\x1b\\))")


def plain_text(captured: str) -> str:
    return "\n".join(line.rstrip(" ") for line in ESCAPE.sub("", captured).split("\n")).rstrip()
