"""Reads the files that people type, however their editor saved them."""

import codecs
import tomllib
from collections.abc import Collection
from typing import Any

from shepherd.domain.errors import BadInput
from shepherd.domain.text import suggest

_USUAL_FAULT = 'Correct that line; text needs straight quotes, as in `key = "value"`.'
_PASTED = {
    "```": "Take out the ``` lines that came along from a web page.",
    "\xa0": "It holds a no-break space, which looks like a space. Type that line again.",
}


def decode(data: bytes, where: str) -> str:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{where} is not UTF-8 text (see line {line}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(data: bytes, where: str, known_keys: Collection[str] = ()) -> dict[str, Any]:
    text = decode(data, where)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = next((hint for mark, hint in _PASTED.items() if mark in text), _USUAL_FAULT)
        raise BadInput(f"{where} is not valid TOML: {error}. {hint}") from None
    for key in table:
        if known_keys and key not in known_keys:
            hint = suggest(key.lower().removeprefix("shepherd_"), known_keys)
            hint = hint or f" Use one of: {', '.join(known_keys)}."
            raise BadInput(f"{where} has an unknown key, `{key}`.{hint}")
    return table
