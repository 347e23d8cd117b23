"""When schedules fire, also when the clocks change."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.errors import BadInput
from shepherd.schedules import times
from shepherd.system import time_zone

BERLIN = "Europe/Berlin"


def ms(moment):
    return int(datetime.fromisoformat(moment).timestamp() * 1000)


def runs(cron, start, count):
    at, found = ms(start), []
    for _ in range(count):
        at = times.next_run(cron, BERLIN, at)
        found.append(f"{datetime.fromtimestamp(at / 1000, ZoneInfo(BERLIN)):%d %H:%M %Z}")
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        # On 29 March 2026, the clocks go from 02:00 to 03:00.
        ("0 9 * * *", "2026-03-28T00:00Z", ["28 09:00 CET", "29 09:00 CEST"]),
        ("30 2 * * *", "2026-03-28T00:00Z", ["28 02:30 CET", "29 03:00 CEST", "30 02:30 CEST"]),
        ("30 * * * *", "2026-03-29T00:00Z", ["29 01:30 CET", "29 03:30 CEST"]),
        # On 25 October, they go from 03:00 back to 02:00.
        ("0 9 * * *", "2026-10-24T00:00Z", ["24 09:00 CEST", "25 09:00 CET"]),
        ("30 2 * * *", "2026-10-25T00:00Z", ["25 02:30 CEST", "26 02:30 CET"]),
        ("30 2 * * *", "2026-10-25T02:10+01:00", ["26 02:30 CET"]),
        ("30 * * * *", "2026-10-25T00:00Z", ["25 02:30 CEST", "25 02:30 CET", "25 03:30 CET"]),
        ("@daily", "2026-10-24T12:00Z", ["25 00:00 CEST", "26 00:00 CET"]),
    ],
)
def test_runs_across_a_change_of_daylight_saving_time(cron, start, expected):
    assert runs(cron, start, len(expected)) == expected


@given(
    st.sampled_from([BERLIN, "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"]),
    st.integers(0, 59),
    st.integers(0, 3),
    st.sampled_from(["2026-03-26", "2026-04-02", "2026-09-03", "2026-10-01", "2026-10-22"]),
    st.integers(0, 5 * 3_600_000),
)
def test_a_daily_schedule_runs_once_a_day_however_late_it_starts(zone, minute, hour, day, delay):
    at, days = ms(f"{day}T12:00Z"), []
    for _ in range(7):
        at = times.next_run(f"{minute} {hour} * * *", zone, at + delay)
        days.append(datetime.fromtimestamp(at / 1000, ZoneInfo(zone)).toordinal())
    assert days == list(range(days[0], days[0] + 7))


@pytest.mark.parametrize(
    ("cron", "zone", "complaint"),
    [
        ("every day", "UTC", "five fields"),
        ("* * * * * *", "UTC", "five fields"),
        ("61 * * * *", "UTC", "bad minute"),
        ("*/0 * * * *", "UTC", "bad minute"),
        ("² * * * *", "UTC", "not a valid cron"),
        ("0 0 30 2 *", "UTC", "bad day-of-month"),
        ("0 0 */31 * 1#2", "UTC", "never fires"),
        ("@daily", "Europe/Berln", "Did you mean `Europe/Berlin`"),
        ("@daily", "Europe", "no time zone"),
        ("@daily", "../../etc/passwd", "no time zone"),
    ],
)
def test_an_expression_or_zone_that_never_fires_is_refused(cron, zone, complaint):
    with pytest.raises(BadInput, match=complaint):
        times.next_run(cron, zone, ms("2026-01-01T00:00Z"))


def test_only_a_large_step_back_counts_as_a_corrected_clock():
    planned_at = ms("2026-01-02T12:00Z")
    assert not times.clock_was_corrected(planned_at, ms("2026-01-02T11:00Z"))
    assert times.clock_was_corrected(planned_at, ms("2026-01-01T12:00Z"))


def test_the_users_zone_is_read_from_a_variable_or_a_link(monkeypatch, tmp_path):
    (tmp_path / "localtime").symlink_to(tmp_path / "zoneinfo.default/America/Sao_Paulo")
    for value, name in ((BERLIN, BERLIN), (f":{tmp_path}/localtime", "America/Sao_Paulo")):
        monkeypatch.setenv("TZ", value)
        assert time_zone.local_name() == name
