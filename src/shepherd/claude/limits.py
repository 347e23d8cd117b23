"""What Claude Code says of the plan's limits: in its status line's input, and in its errors."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from shepherd.claude import files, overlay
from shepherd.domain.shapes import Json, LimitWindow

_RESETS = re.compile(r"resets (?:at )?(\d{1,2})(?::(\d\d))?\s*([ap])m(?: \(([\w/+-]+)\))?")
_LONGEST_WINDOW_MS = 8 * 86_400_000


class _Window(msgspec.Struct):
    used_percentage: float
    resets_at: float


class _Limits(msgspec.Struct):
    five_hour: _Window | None = None
    seven_day: _Window | None = None


class _StatusLine(msgspec.Struct):
    rate_limits: _Limits | None = None


def may_be_reported(env: Mapping[str, str]) -> bool:
    """Only a subscription has limit windows. Other agents are spared the status line."""
    return not (env.get("ANTHROPIC_API_KEY") or env.get("ANTHROPIC_AUTH_TOKEN"))


def status_line(base_url: str, session_id: str, users_own: Json, *, signed: bool) -> Json:
    """Return a `statusLine` that reports its input, and then runs the user's own on it."""
    url = f"{overlay.session_url(base_url, session_id)}/status-line"
    own = users_own.get("command")
    argv = overlay.relay_argv(url, signed=signed) + ([own] if isinstance(own, str) else [])
    return users_own | {"type": "command", "command": shlex.join(argv)}


def users_status_line(config: Path | None, project: files.Folder) -> Json:
    for folder, name in files.settings_files(config, project):
        if isinstance(found := files.read_object(folder, name).get("statusLine"), dict):
            return found
    return {}


def windows(status_line_input: bytes, now: int) -> dict[str, LimitWindow]:
    try:
        limits = msgspec.json.decode(status_line_input, type=_StatusLine).rate_limits or _Limits()
    except (ValueError, RecursionError):
        return {}
    return {
        name: {
            "usedPct": round(window.used_percentage, 1),
            "resetsAt": int(window.resets_at * 1000),
        }
        for name, window in (("fiveHour", limits.five_hour), ("sevenDay", limits.seven_day))
        if window and 0 < window.resets_at * 1000 < now + _LONGEST_WINDOW_MS
    }


def reset_time(message: str, said_at: int) -> int | None:
    """Read "resets 8:48am (UTC)". It is given to the minute, so this is that minute's end."""
    if found := _RESETS.search(message):
        with suppress(ValueError, LookupError, OSError):
            then = datetime.fromtimestamp(said_at / 1000, ZoneInfo(found[4]) if found[4] else None)
            hour = int(found[1]) % 12 + 12 * (found[3] == "p")
            reset = then.replace(
                hour=hour, minute=int(found[2] or 0), second=59, microsecond=999_999
            )
            return int((reset if reset > then else reset + timedelta(days=1)).timestamp() * 1000)
    return None
