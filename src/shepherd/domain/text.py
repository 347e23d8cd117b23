"""Rules for showing and comparing text that came from users, agents and repos."""

import re
from collections.abc import Iterable, Sequence

# Control characters other than tab and newline, and bidirectional formatting marks.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_STYLE = re.compile(r"\x1b\[[0-9;?]{0,40}[a-zA-Z]")
_MENTION = re.compile(r"(?<![A-Za-z0-9\\@])@(?!@?(?:\s|$))")  # Not the `@@` of a hunk.
_SURROGATE = re.compile("[\ud800-\udfff]")


def visible(text: str) -> str:
    """Escape each character that a terminal would interpret instead of printing."""
    return _HIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 cannot."""
    return _SURROGATE.sub("\ufffd", text)


def one_line(text: str, max_chars: int = 200) -> str:
    """Fold text onto one line. An ellipsis shows that it was cut."""
    head = text[: max_chars * 8]
    line = well_formed(" ".join(head.split()))
    if len(line) <= max_chars and len(head) == len(text):
        return line
    return line[: max_chars - 1] + "…"


def squash(text: str) -> str:
    """Drop all white space, so that text compares equal however a terminal wrapped it."""
    return "".join(text.split())


def suggest(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """Return " Did you mean …?" for the nearest known word, or nothing."""
    # Imported lazily, because every sidecar loads this module.
    from difflib import get_close_matches

    nearest = get_close_matches(word[:100], list(known), n=1, cutoff=likeness)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""


def listing(names: Sequence[str], at_most: int = 5) -> str:
    more = f" and {len(names) - at_most} more" if len(names) > at_most else ""
    return ", ".join(one_line(name) for name in names[:at_most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def fenced(text: str) -> str:
    """Put text in a Markdown fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def without_mentions(text: str) -> str:
    """Escape `@path`, because Claude Code attaches that file without asking for permission."""
    return _MENTION.sub(r"\\@", text)


def plain_output(output: bytes) -> str:
    """Return a program's output without colours or text that a carriage return overwrote."""
    lines = _STYLE.sub("", output.decode(errors="replace")).split("\n")
    return visible("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/@\s]{1,2000}@", "://", text)
