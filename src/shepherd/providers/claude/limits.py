"""Parses the plan's usage limits from Claude Code's status line input and error messages."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from shepherd.domain.launch import session_url
from shepherd.domain.responses import Json, LimitWindow
from shepherd.providers.claude import files, overlay

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_RESETS = re.compile(
    rf"resets (?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:, (?P<year>\d{{4}}))?,? )?"
    r"(?:at )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s*(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?"
)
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
    """Only a subscription has limit windows, so other agents need no status line."""
    return not (env.get("ANTHROPIC_API_KEY") or env.get("ANTHROPIC_AUTH_TOKEN"))


def status_line(
    base_url: str, session_id: str, user_setting: Json, relay: Sequence[str], *, signed: bool
) -> Json:
    """Return a `statusLine` that posts its input to Shepherd, then runs the user's own command."""
    url = f"{session_url(base_url, session_id)}/status-line"
    own = user_setting.get("command")
    argv = overlay.relay_argv(relay, url, signed=signed) + ([own] if isinstance(own, str) else [])
    return user_setting | {"type": "command", "command": shlex.join(argv)}


def user_status_line(config: Path | None, project: files.Folder) -> Json:
    for folder, name in files.settings_files(config, project):
        if isinstance(found := files.read_object(folder, name).get("statusLine"), dict):
            return found
    return {}


def windows(status_line: bytes, now: int) -> dict[str, LimitWindow]:
    try:
        limits = msgspec.json.decode(status_line, type=_StatusLine).rate_limits or _Limits()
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
    """Parse when a limit resets. The message gives only the minute, so return that minute's end.

    Within a day, Claude Code says "resets 8:48am (UTC)". A later reset has a date, such as "Dec 30,
    5:34am" or "Sep 15 at 7pm", with the year only if it is not the current one.
    """
    if found := _RESETS.search(message):
        with suppress(ValueError, LookupError, OSError, OverflowError):
            zone = ZoneInfo(found["zone"]) if found["zone"] else None
            return int(_reset_of(found, datetime.fromtimestamp(said_at / 1000, zone)) * 1000)
    return None


def _reset_of(found: re.Match[str], then: datetime) -> float:
    hour = int(found["hour"]) % 12 + 12 * (found["half"] == "p")
    reset = then.replace(
        hour=hour, minute=int(found["minute"] or 0), second=59, microsecond=999_999
    )
    if found["month"]:
        month = _MONTHS.index(found["month"]) + 1
        nearest_year = then.year + (then.month - month > 6)
        reset = reset.replace(int(found["year"] or nearest_year), month, int(found["day"]))
    elif reset <= then:
        reset += timedelta(days=1)
    return reset.timestamp()
