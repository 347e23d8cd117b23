"""Reads the files that people type, however their editor saved them."""

import codecs
import tomllib
from collections.abc import Collection
from typing import Any

from shepherd.domain.errors import BadInput
from shepherd.domain.text import suggest


def decode(data: bytes, where: str) -> str:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{where} is not UTF-8 text (see line {line}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(data: bytes, where: str, known_keys: Collection[str] = ()) -> dict[str, Any]:
    try:
        table = tomllib.loads(decode(data, where))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{where} is not valid TOML: {error}. "
            'Correct that line; text needs straight quotes, as in `key = "value"`.'
        ) from None
    for key in table:
        if known_keys and key not in known_keys:
            hint = suggest(key.lower().removeprefix("shepherd_"), known_keys)
            hint = hint or f" Use one of: {', '.join(known_keys)}."
            raise BadInput(f"{where} has an unknown key, `{key}`.{hint}")
    return table
