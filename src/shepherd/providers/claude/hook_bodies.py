"""Decodes and validates a hook's body. The sidecar and the server refuse the same bodies."""

import json
import math
import re
from typing import Any

from shepherd.domain import body_limits
from shepherd.domain.errors import BadInput, TooLarge
from shepherd.domain.text import well_formed

HELD_EVENT = "PermissionRequest"
GATED_EVENT = "PreToolUse"

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number.")
    return number


# JavaScript may cut a string inside a surrogate pair. `json` accepts that, and msgspec does not.
_decode = json.JSONDecoder(parse_float=_finite_float, parse_constant=_finite_float).decode


def parse(body: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the decoded payload, and the body with any invalid Unicode replaced.

    Raise TooLarge if the body exceeds a limit, and BadInput unless it is a JSON object with a
    ``session_id``.
    """
    body_limits.check_value_count(body)
    text = body.decode(errors="replace")
    try:
        payload = _decode(text)
        if _SURROGATE_ESCAPE.search(text):
            text = well_formed(json.dumps(payload, ensure_ascii=False, separators=(",", ":")))
            payload = _decode(text)
    except ValueError:
        payload = None
    except RecursionError:
        raise TooLarge(body_limits.TOO_DEEP) from None
    conversation = payload.get("session_id") if isinstance(payload, dict) else None
    if not isinstance(payload, dict) or not conversation or not isinstance(conversation, str):
        raise BadInput("invalid hook event", "Send a JSON object with a non-empty `session_id`.")
    body_limits.check_depth(payload)
    body = text.encode()
    if len(body) > body_limits.MAX_BODY_BYTES:  # Replacement characters can make it longer.
        raise TooLarge(body_limits.TOO_LARGE)
    return payload, body
