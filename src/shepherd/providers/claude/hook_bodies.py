"""Decodes a hook's body, within the limits. The sidecar and the server refuse the same ones."""

import json
from typing import Any

import msgspec

from shepherd.domain.errors import BadInput, TooLarge
from shepherd.domain.text import well_formed
from shepherd.providers.claude import skimming

HELD_EVENT = "PermissionRequest"
GATED_EVENT = "PreToolUse"

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_UNREAD_BYTES = 2 * MAX_BODY_BYTES  # Of all the bodies that one agent is still sending.
MAX_DEPTH = 100
MAX_VALUES = 200_000  # Decoded, 16 MiB of `[],` would take 400 MB and several seconds.
TOO_LARGE = "The body is larger than 16 MiB. Send less."
TOO_MUCH_AT_ONCE = "This session is sending more than 32 MiB at once. Send one body at a time."
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep. Flatten it."

_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'",[{'))
_SMALL_BYTES = 8 * 1024  # Up to here, counting brackets is quicker than walking the values.
_PIECE_BYTES = 64 * 1024  # `translate` takes as much fresh memory as it is given text.
_decode = msgspec.json.Decoder().decode


def parse(body: bytes, *, skim: bool = False) -> tuple[dict[str, Any], bytes]:
    """Return it decoded, and as JSON that anyone can read. See `skimming` for ``skim``.

    Raise TooLarge, or BadInput unless it is an object with a ``session_id``.
    """
    is_small = len(body) <= _SMALL_BYTES
    if not is_small:
        check_count(body)
    try:
        try:
            payload, body = skimming.read(body) if skim else (_decode(body), body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # JavaScript cuts strings between the halves of a surrogate pair; msgspec refuses those.
            lenient = json.loads(body.decode(errors="replace"))
            text = json.dumps(lenient, ensure_ascii=False, allow_nan=False)
            body = well_formed(text).encode()
            payload = json.loads(body)
    except ValueError:
        payload = None
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    conversation = payload.get("session_id") if isinstance(payload, dict) else None
    if not isinstance(payload, dict) or not conversation or not isinstance(conversation, str):
        raise BadInput("invalid hook event", "Send a JSON object with a non-empty `session_id`.")
    # `replace` counts three times as fast as `translate`.
    if not is_small or len(body) - len(body.replace(b"{", b"").replace(b"[", b"")) > MAX_DEPTH:
        _check_depth(payload)
    return payload, body


def check_count(body: bytes) -> None:
    """Raise TooLarge if any JSON holds too many values. It is not decoded for that."""
    if len(body) <= MAX_VALUES:
        return
    pieces = (body[at : at + _PIECE_BYTES] for at in range(0, len(body), _PIECE_BYTES))
    if sum(len(piece.translate(None, _ALL_BUT_MARKS)) for piece in pieces) <= MAX_VALUES:
        return
    # Most of those marks may be inside strings, as in a large source file.
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _ALL_BUT_MARKS)
    most_quotes = 4 * MAX_VALUES  # A string, and its key.
    if marks.count(b'"') > most_quotes or sum(map(len, marks.split(b'"')[::2])) > MAX_VALUES:
        raise TooLarge(f"The body holds more than {MAX_VALUES:,} JSON values. Send less.")


def _check_depth(payload: dict[str, Any]) -> None:
    level: list[Any] = [payload]
    for _ in range(MAX_DEPTH):
        children = (c for v in level for c in (v.values() if type(v) is dict else v))
        level = [child for child in children if type(child) in (dict, list)]
        if not level:
            return
    raise TooLarge(_TOO_DEEP)
