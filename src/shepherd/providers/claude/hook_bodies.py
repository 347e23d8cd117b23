"""Decodes and validates a hook's body. The sidecar and the server refuse the same bodies."""

import re
from typing import Any

import msgspec

from shepherd.domain import body_limits
from shepherd.domain.errors import BadInput, TooLarge

HELD_EVENT = "PermissionRequest"
GATED_EVENT = "PreToolUse"

_SURROGATE = re.compile(r"\\u[dD]")
# An escaped backslash, a whole surrogate pair, or (in the group) half of one.
_ESCAPE = re.compile(r"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f][0-9a-f]{2}))")


def parse(body: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the decoded payload, and the body with any invalid Unicode replaced.

    Raise TooLarge if the body exceeds a limit, and BadInput unless it is a JSON object with a
    ``session_id``.
    """
    body_limits.check_value_count(body)
    text = body.decode(errors="replace")
    if _SURROGATE.search(text):  # JavaScript may cut a string inside a surrogate pair.
        text = _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    if "\ufffd" in text:  # Something may have been replaced.
        body = text.encode()
    del text  # Each copy of a large body takes megabytes.
    try:
        payload = msgspec.json.decode(body)
    except ValueError:
        payload = None
    except RecursionError:
        raise TooLarge(body_limits.TOO_DEEP) from None
    conversation = payload.get("session_id") if isinstance(payload, dict) else None
    if not isinstance(payload, dict) or not conversation or not isinstance(conversation, str):
        raise BadInput("invalid hook event", "Send a JSON object with a non-empty `session_id`.")
    if body.count(b"{") + body.count(b"[") > body_limits.MAX_DEPTH:
        body_limits.check_depth(payload)
    if len(body) > body_limits.MAX_BODY_BYTES:  # Replacement characters can make it longer.
        raise TooLarge(body_limits.TOO_LARGE)
    return payload, body
