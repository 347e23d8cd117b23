"""Reads the files that people type, however their editor saved them."""

import tomllib
from collections.abc import Collection
from typing import Any

import webencodings

from shepherd.domain.errors import BadInput
from shepherd.domain.text import suggest

_DEFAULT_HINT = 'Correct that line; text needs straight quotes, as in `key = "value"`.'
_PASTED = {
    "```": "Take out the ``` lines that came along from a web page.",
    "\xa0": "It holds a no-break space, which looks like a space. Type that line again.",
}


def decode(data: bytes, where: str) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark, and normalise the line endings."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{where} is not UTF-8 text (see line {line}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_leniently(data: bytes) -> str:
    """Like `decode`, for another program's file. Bytes that are not valid become U+FFFD."""
    text: str = webencodings.decode(data, "utf-8", errors="replace")[0]
    return text


def parse_toml(data: bytes, where: str, known_keys: Collection[str] = ()) -> dict[str, Any]:
    text = decode(data, where)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = next((hint for mark, hint in _PASTED.items() if mark in text), _DEFAULT_HINT)
        raise BadInput(f"{where} is not valid TOML: {error}. {hint}") from None
    for key in table:
        if known_keys and key not in known_keys:
            hint = suggest(key.lower().removeprefix("shepherd_"), known_keys)
            hint = hint or f" Use one of: {', '.join(known_keys)}."
            raise BadInput(f"{where} has an unknown key, `{key}`.{hint}")
    return table
