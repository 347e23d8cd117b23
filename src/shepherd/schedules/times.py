"""When a cron expression fires. Times are milliseconds since 1970."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from shepherd.domain.errors import BadInput
from shepherd.domain.text import one_line, suggest

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Give the minute, hour, day of the month, month and weekday, as in `30 6 * * mon-fri`."
_CORRECTION_MS = 3 * 3_600_000  # As in cron.


def next_run(cron: str, time_zone: str, after: int) -> int:
    """Return the first later time. Raises BadInput for an expression or zone that has none."""
    # In an hour that repeats, cronsim can offer a time from its first pass, which is over.
    times = _times(cron, datetime.fromtimestamp(after // 1000, _zone(time_zone)))
    for time in times:
        if (at := int(time.timestamp()) * 1000) > after:
            return at
    raise BadInput(f"`{one_line(cron)}` never fires. Check its days and months.")


def in_words(cron: str) -> str:
    return _times(cron, datetime.now()).explain()


def clock_was_corrected(planned_at: int, now: int) -> bool:
    """A small step back must not repeat a run, but a wrong clock must not put runs off for good."""
    return now < planned_at - _CORRECTION_MS


def _times(cron: str, start: datetime) -> CronSim:
    expression = _SHORTHANDS.get(cron.strip().lower(), cron)
    try:
        if len(expression.split()) != 5:  # cronsim would read a sixth field as seconds.
            raise CronSimError("it needs five fields")
        return CronSim(expression, start)
    except (CronSimError, ValueError) as error:
        why = str(error).lower()
        raise BadInput(
            f"`{one_line(cron)}` is not a valid cron expression: {why}. {_FORM}"
        ) from None


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggest(name, available_timezones(), 0.8) or " Give one such as `Europe/Berlin`."
        raise BadInput(f"There is no time zone `{one_line(name)}`.{hint}") from None
