"""Prepares text and queries for FTS5's tokenizer, and cuts snippets from its highlighted text."""

import re
import unicodedata
from typing import NamedTuple

from shepherd.domain.errors import BadInput
from shepherd.domain.text import well_formed

# `+` and `#` count, so that C, C++ and C# differ. So do the vowel signs of Indic scripts.
TOKENIZER = "unicode61 remove_diacritics 2 categories 'L* N* Co M*' tokenchars '+#'"
MATCH_START, MATCH_END = "\x02", "\x03"
MAX_QUERY_CHARS = 1_000

_MAX_TERMS = 32
_MIN_PREFIX_CHARS = 3
_CHARS_BEFORE, _SNIPPET_CHARS = 30, 200
_TOKEN_BREAK = "\x01"
_CONTROLS = re.compile("[\x00-\x03]")
# Each of these is a token of its own: signs, emoji, and scripts that have no spaces between words.
# Such a word is then found as a phrase.
_SINGLE = re.compile(
    "[+#\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\ufe0f\uff66-\uff9f\U0001f000-\U0003ffff]"
)
_TERM = re.compile(r'"[^"]*"\*?|[^\s"]+')
_SEARCHABLE = re.compile(r"[^\W_]|[+#]")
_LONG_ENDING = re.compile(rf"[^\W_]{{{_MIN_PREFIX_CHARS}}}$")
_MARKS = re.compile(f"[{MATCH_START}{MATCH_END}]")


class Query(NamedTuple):
    """Two FTS5 expressions. In the second, a word also matches as the start of a longer one."""

    whole_words: str
    prefixes: str


def tokenizable(text: str) -> str:
    plain = _CONTROLS.sub(" ", unicodedata.normalize("NFC", well_formed(text)))
    return _SINGLE.sub(rf"{_TOKEN_BREAK}\g<0>{_TOKEN_BREAK}", plain)


def parse(query: str) -> Query:
    """Read what a person types. Each term is quoted, so that nothing is FTS5's own syntax."""
    if len(query) > MAX_QUERY_CHARS:
        raise BadInput(f"A search has at most {MAX_QUERY_CHARS:,} characters. Use a few words.")
    if query.count('"') % 2:
        raise BadInput("The search has a quote that is not closed. Close it, or take it out.")
    terms = [term for term in _TERM.findall(query) if _SEARCHABLE.search(term)]
    if not terms:
        raise BadInput("The search has no letter or digit. Give a word to look for.")
    if len(terms) > _MAX_TERMS:
        raise BadInput(f"A search has at most {_MAX_TERMS} words. Put a long text in quotes.")
    return Query(_expression(terms, prefixes=False), _expression(terms, prefixes=True))


def _expression(terms: list[str], *, prefixes: bool) -> str:
    choices: list[list[str]] = []  # One phrase of each list must match.
    operator = None
    for number, term in enumerate(terms):
        if term in ("AND", "OR") and operator is None and 0 < number < len(terms) - 1:
            operator = term
            continue
        text = tokenizable(term.replace('"', ""))
        is_prefix = term.endswith("*") or (
            prefixes and not term.startswith('"') and _LONG_ENDING.search(text)
        )
        if operator != "OR":
            choices.append([])
        choices[-1].append(f'"{text}"*' if is_prefix else f'"{text}"')
        operator = None
    return " AND ".join(f"({' OR '.join(phrases)})" for phrases in choices)


def snippet_parts(highlighted: str) -> list[str]:
    """Return one line around the first match, in pieces of which every second one is a match."""
    text = highlighted.replace(_TOKEN_BREAK, "")
    start = max(text.find(MATCH_START) - _CHARS_BEFORE, 0)
    line = " ".join(text[start : start + _SNIPPET_CHARS].split())
    return _MARKS.split("…" * (start > 0) + line + "…" * (start + _SNIPPET_CHARS < len(text)))
