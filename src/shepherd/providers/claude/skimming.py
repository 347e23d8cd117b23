"""Reads a large hook while its agent waits, without decoding or copying its long texts."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from shepherd.providers.claude.trimming import KEPT_OUTPUT_CHARS, OUTPUT_KEYS, gap

_LONG_BYTES = 2 * KEPT_OUTPUT_CHARS
_END_BYTES = KEPT_OUTPUT_CHARS // 2  # The server keeps no more than this of either end.
_LONGEST_ESCAPE = len(r"\ud83d\ude00")
_LEVELS = 3
_decode = msgspec.json.Decoder().decode
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode


def read(body: bytes) -> tuple[Any, bytes]:
    """Return the payload with only the ends of each long text, and the body to pass on.

    In that body only the tool's output is cut, which the server would not keep whole either.
    """
    if len(body) <= _LONG_BYTES or not body.startswith(b"{"):
        return _decode(body), body
    fields = _decode_fields(body)
    payload = {key: _skim(value, _LEVELS) for key, value in fields.items()}
    cut = {key: payload[key] for key in OUTPUT_KEYS if len(fields.get(key, b"")) > _LONG_BYTES}
    return payload, msgspec.json.encode(fields | cut) if cut else body


def _skim(value: Raw, levels: int) -> Any:
    first = bytes(memoryview(value)[:1]) if len(value) > _LONG_BYTES else b""
    if first == b'"':
        return _ends(memoryview(value)[1:-1])
    if first == b"{" and levels:
        return {key: _skim(inner, levels - 1) for key, inner in _decode_fields(value).items()}
    if first == b"[" and levels:
        return [_skim(item, levels - 1) for item in _decode_items(value)]
    return _decode(value)


def _ends(text: memoryview) -> str:
    """A cut may fall within an escape or a character, so each moves until its piece decodes."""
    sizes = range(_END_BYTES, _END_BYTES + _LONGEST_ESCAPE)
    start, end = _first_sound([text[:n] for n in sizes]), _first_sound([text[-n:] for n in sizes])
    chars_per_byte = (len(start) + len(end)) / (2 * _END_BYTES)
    return start + gap(round((len(text) - 2 * _END_BYTES) * chars_per_byte)) + end


def _first_sound(pieces: list[memoryview]) -> str:
    for piece in pieces[:-1]:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            return str(_decode(b'"%b"' % bytes(piece)))
    return str(_decode(b'"%b"' % bytes(pieces[-1])))
