"""Limits that reset days from now."""

import time
from datetime import UTC, datetime

import pytest

from shepherd.providers.claude.limits import reset_time
from tests.backlog.test_backlog import add, session_of, states
from tests.harness import eventually
from tests.sessions.status.test_status import statuses
from tests.usage.test_usage import limit_headers


def ms(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize(
    ("words", "said_at", "minute"),
    [
        ("Dec 30, 5:34am (UTC)", "2026-12-27 07:00", "2026-12-30 05:34"),
        ("Sep 15 at 7pm (America/New_York)", "2026-09-12 07:00", "2026-09-15 23:00"),
        ("Jan 2, 2027, 7am (UTC)", "2026-12-27 07:00", "2027-01-02 07:00"),
        ("Jan 2, 2027 at 12:05am (UTC)", "2026-12-27 07:00", "2027-01-02 00:05"),
        ("Jan 2, 7am (UTC)", "2026-12-27 07:00", "2027-01-02 07:00"),
        ("Mar 30, 9am (Europe/Paris)", "2026-03-27 07:00", "2026-03-30 07:00"),  # Summer time.
    ],
)
def test_a_reset_on_a_later_day_is_read_with_its_date(words, said_at, minute):
    message = f"You've hit your weekly limit · resets {words}"
    assert reset_time(message, ms(said_at)) == ms(minute) + 59_999


@pytest.mark.parametrize("words", ["Feb 30, 5am (UTC)", "Jan 2, 0000, 7am", "Dec 30, 5:77am"])
def test_a_reset_at_an_impossible_time_is_unknown(words):
    assert reset_time(f"resets {words}", ms("2026-02-27 07:00")) is None


@pytest.mark.parametrize(
    ("claim", "name", "hooks"), [("seven_day", "weekly", "1"), ("seven_day_opus", "Opus", "0")]
)
@pytest.mark.extended(unless=["seven_day-weekly-1"])
def test_a_limit_that_resets_in_days_blocks_and_holds_the_backlog(stage, claim, name, hooks):
    shepherd = stage.as_a_subscriber().serve(
        SHEPHERD_MAX_AGENTS="2", SHEPHERD_LIMIT_RETRY_S="0.1", SHEPHERD_HOOKS_INGEST=hooks
    )
    reset = int(time.time()) + 3 * 86_400
    headers = limit_headers(status="rejected", representative_claim=claim, reset=reset)
    task = add(shepherd, "limited", {"error": 429, "headers": headers}, {"say": "At last."})
    session = session_of(shepherd, task)
    shepherd.shows(session, "Stop and wait for limit to reset")
    eventually(lambda: shepherd.status(session).startswith("blocked"))

    other = shepherd.start({"sleep": 3})  # It serves as a clock.
    shepherd.reaches(other, "done/finished")
    add(shepherd, "next")

    assert [s for s in statuses(shepherd, session) if s.startswith("blocked")] == ["blocked/limit"]
    assert f"hit your {name} limit · resets" in shepherd.fresh(session)["activity"]
    assert (shepherd.requests_of(session), shepherd.client.messages(session["id"])) == ([], [])
    assert "limited has hit a limit" in shepherd.cli("backlog")
    assert states(shepherd) == {"limited": "running", "next": "waiting"}

    shepherd.deliver(session, "I have bought more. Go on.")  # The menu covers the input box.
    eventually(lambda: states(shepherd), equals={"limited": "done", "next": "done"})
