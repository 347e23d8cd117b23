"""Tokens, cost, limits and budgets."""

import json
import os
import subprocess
import time
import uuid

import psutil
import pytest

from shepherd.demo.scripted_model import bash, script, subagent
from shepherd.providers.claude.limits import reset_time
from tests.backlog.test_backlog import add, reaches, session_of, states
from tests.harness import ccusage, eventually, gate


def line(message_id, model="claude-sonnet-5-6", **usage):
    counts = {f"{name}_tokens": count for name, count in usage.items()}
    message = {"id": message_id, "model": model, "usage": counts}
    return (
        json.dumps({"type": "assistant", "timestamp": "2026-03-04T12:00:00Z", "message": message})
        + "\n"
    )


@pytest.fixture
def outside(shepherd):
    """An external session, and the path of its transcript."""
    session, conversation = shepherd.client.create_external_session(), str(uuid.uuid4())
    shepherd.post_hook(session, "Stop", session_id=conversation)
    (shepherd.claude_config / "projects/p" / conversation / "subagents").mkdir(parents=True)
    return session, shepherd.claude_config / f"projects/p/{conversation}.jsonl"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_message_counts_once_at_its_largest_across_a_restart(shepherd, outside):
    session, transcript = outside
    assert shepherd.client.session_usage(session["id"])["available"] is False
    last = line("m", input=7, output=200)
    append(
        transcript,
        line("m", input=7, output=4) * 2 + '{"type": "assi\n[1]\n{"type": "other"}\n' + last[:30],
    )

    def counts():
        usage = shepherd.client.session_usage(session["id"])
        return [usage[key] for key in ("input", "output", "messageCount", "skippedLines")]

    assert counts() == [7, 4, 1, 2]
    append(transcript, last[30:])
    assert counts() == [7, 200, 1, 2]
    shepherd.crash()
    shepherd.serve()
    assert counts() == [7, 200, 1, 2]
    transcript.write_text(last)
    assert counts() == [7, 200, 1, 2]


def test_growing_transcripts_are_counted_without_being_asked_for(shepherd):
    (folder := shepherd.claude_config / "projects/p").mkdir(parents=True)
    sessions = [shepherd.client.create_external_session() for _ in range(4)]
    files = [folder / f"{uuid.uuid4()}.jsonl" for _ in sessions]
    for number in range(18):  # With these, the sessions must take turns.
        (folder / f"{(conversation := uuid.uuid4())}.jsonl").write_text(line(f"o{number}", "m"))
        other = shepherd.client.create_external_session()
        shepherd.post_hook(other, "UserPromptSubmit", session_id=str(conversation), prompt="Go")

    def add_and_see(number, *texts):
        for session, file, text in zip(sessions, files, texts, strict=True):
            append(file, text)
            shepherd.post_hook(session, "UserPromptSubmit", session_id=file.stem, prompt="Go")
        costs = [3.0 * number] * len(sessions)
        eventually(lambda: [shepherd.fresh(each)["costUsd"] for each in sessions], equals=costs)

    def lines(name):
        return [line(f"{name}{n}", "claude-sonnet-4-5", output=200_000) for n in range(4)]

    add_and_see(1, *lines("a"))
    (plain, broken, long, partial), last = lines("b"), lines("c")
    padding = '{"type": "other"}\n' * 20_000
    add_and_see(2, plain, '{"type": "assi\n' + broken, padding + long, partial + last[3][:30])
    add_and_see(3, *last[:3], last[3][30:])
    skipped = [shepherd.client.session_usage(each["id"])["skippedLines"] for each in sessions]
    assert skipped == [0, 1, 0, 0]


def test_each_part_has_its_own_models_price_and_an_unknown_one_has_none(shepherd, outside):
    session, transcript = outside
    append(transcript, line("m", input=1_000))
    append(
        transcript.with_suffix("") / "subagents/agent-a1.jsonl",
        line("s", "claude-haiku-4-5-20251001", output=9_000),
    )
    usage = shepherd.client.session_usage(session["id"])
    assert (usage["total"], usage["costUsd"]) == (10_000, 0.047)
    assert usage["bySubagent"]["a1"]["costUsd"] == 0.045

    append(transcript, line("n", "claude-sonnet-5-60", input=1_000))
    everything = shepherd.client.usage(days=3_000)
    assert (everything["costUsd"], everything["pricedCostUsd"]) == (None, 0.047)
    assert (everything["unpricedModels"], list(everything["byDay"])) == (
        ["claude-sonnet-5-60"],
        ["2026-03-04"],
    )
    one_day = shepherd.client.call("GET", "/api/usage", day="2026-03-04")
    assert one_day == everything
    for other_day in ("2026-03-03", "2026-03-05"):
        assert shepherd.client.call("GET", "/api/usage", day=other_day)["bySession"] == {}
    assert "day" in shepherd.http("GET", "/api/usage?day=2026-02-30").json()["error"]
    assert "$0.05 + unpriced" in shepherd.cli("usage", "--days", "3000", "--by", "session")

    shepherd.crash()
    shepherd.home.config_file.write_text('[prices."claude-sonnet-5-60"]\ninput = 3\noutput = 9\n')
    assert shepherd.serve().client.session_usage(session["id"])["costUsd"] == 0.05


def test_a_huge_transcript_is_read_once_in_bounded_memory(shepherd, outside):
    session, transcript = outside
    filler = json.dumps({"type": "user", "text": "x" * 1_000_000}) + "\n"
    with transcript.open("w") as file:
        file.writelines(filler + line(f"m{number}", input=1) for number in range(500))
    server = psutil.Process(shepherd.server.pid)

    assert shepherd.client.session_usage(session["id"])["input"] == 500
    read_so_far = server.io_counters().read_chars
    append(transcript, line("new", input=1))

    assert shepherd.client.session_usage(session["id"])["input"] == 501
    assert server.io_counters().read_chars - read_so_far < 5_000_000
    assert server.memory_info().rss < 250_000_000


def test_totals_equal_those_of_ccusage_across_compaction_clear_and_resume(shepherd):
    session = shepherd.start(subagent("Look", bash("ls")), {"say": "On it."} | bash("ls"))
    shepherd.reaches(session, "done/finished")
    shepherd.deliver(session, "/compact")
    eventually(lambda: any(event.get("source") == "compact" for event in shepherd.events(session)))
    shepherd.reaches(session, "done/finished")
    shepherd.deliver(session, "/clear")
    shepherd.reaches(session, "idle/ready")
    shepherd.deliver(session, "Hello.")
    shepherd.reaches(session, "done/finished")
    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    shepherd.deliver(session, script({"say": "Hi.", "usage": {"cache_read_input_tokens": 249_890}}))
    eventually(lambda: shepherd.fresh(session)["contextPct"], equals=25)
    shepherd.client.archive(session["id"])

    env = {key: shepherd.env[key] for key in ("HOME", "CLAUDE_CONFIG_DIR")} | {
        "PATH": os.environ["PATH"]
    }
    report = subprocess.check_output([ccusage(), "daily", "--json", "--offline"], env=env)
    theirs, ours = json.loads(report)["totals"], shepherd.client.session_usage(session["id"])
    assert [ours[key] for key in ("input", "output", "cacheRead", "cacheWrite", "total")] == [
        theirs[f"{key}Tokens"] for key in ("input", "output", "cacheRead", "cacheCreation", "total")
    ]
    assert ours["messageCount"] >= 6
    assert len(ours["bySubagent"]) == 1
    assert shepherd.client.usage()["byRepo"][str(shepherd.repo)]["total"] == ours["total"]


@pytest.mark.parametrize("model", ["opus", "haiku"])
def test_the_cost_is_what_claude_code_itself_reckons(shepherd, model):
    session = shepherd.client.create_external_session()
    written = {"ephemeral_1h_input_tokens": 3_000, "ephemeral_5m_input_tokens": 500}
    usage = {
        "cache_creation_input_tokens": 3_500,
        "cache_creation": written,
        "cache_read_input_tokens": 120_000,
    }
    argv = [shepherd.env["SHEPHERD_CLAUDE"], "-p", "--model", model, "--output-format", "json"]

    result = subprocess.check_output(
        [*argv, "--settings", json.dumps(session["settings"])],
        input=script({"say": "Hi.", "usage": usage}).encode(),
        env=shepherd.env | {"SHEPHERD_TOKEN": session["token"]},
        cwd=shepherd.repo,
    )

    ours = shepherd.client.session_usage(session["id"])["costUsd"]
    assert ours == pytest.approx(json.loads(result)["total_cost_usd"])


def limit_headers(**values):
    return {f"anthropic-ratelimit-unified-{key.replace('_', '-')}": v for key, v in values.items()}


@pytest.fixture
def subscriber(stage):
    return stage.as_a_subscriber()


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_past_the_threshold_the_backlog_waits_and_the_users_status_line_stays(subscriber, profile):
    shepherd, reset = subscriber.serve(), int(time.time()) + 3_600
    shepherd.user_settings(
        statusLine={"type": "command", "command": "grep -o model | head -1 | sed 's/^/my-/'"}
    )
    used = limit_headers(status="allowed", **{"5h_utilization": 0.85, "5h_reset": reset})
    session = shepherd.start_in(profile, {"say": "Hi.", "headers": used})

    eventually(
        lambda: shepherd.client.usage()["limits"]["fiveHour"],
        {"usedPct": 85, "resetsAt": reset * 1000},
    )
    assert len(shepherd.model.requests) == 1
    add(shepherd, "next")
    shepherd.crash()
    shepherd.serve()

    assert "85% of the 5-hour limit" in shepherd.cli("backlog")
    assert states(shepherd) == {"next": "waiting"}
    assert shepherd.client.session_usage(session["id"])["available"]
    if profile == "trusted":
        shepherd.shows(session, "my-model")


@pytest.mark.extended
def test_a_rate_limit_holds_the_backlog_and_the_work_goes_on_after_it(stage):
    shepherd = stage.serve(
        CLAUDE_CODE_MAX_RETRIES="0", SHEPHERD_LIMIT_RETRY_S="3600", SHEPHERD_MAX_AGENTS="2"
    )
    session = session_of(shepherd, add(shepherd, "limited", {"error": 429}, {"say": "At last."}))
    shepherd.reaches(session, "blocked/limit")
    add(shepherd, "next")
    assert "limited has hit a limit" in shepherd.cli("backlog")
    assert states(shepherd) == {"limited": "running", "next": "waiting"}

    shepherd.crash()
    shepherd.serve(SHEPHERD_LIMIT_RETRY_S="1")

    reaches(shepherd, limited="done", next="done")
    assert (shepherd.fresh(session)["activity"], len(shepherd.client.messages(session["id"]))) == (
        "At last.",
        1,
    )


@pytest.mark.timeout(420)
@pytest.mark.extended
def test_an_agent_that_goes_on_by_itself_after_the_reset_is_not_told_to(subscriber):
    shepherd, reset = subscriber.serve(SHEPHERD_MAX_AGENTS="2"), int(time.time()) + 20
    full = {"5h_utilization": 1, "5h_reset": reset, "representative_claim": "five_hour"}
    refusal = {"error": 429, "headers": limit_headers(status="rejected", reset=reset, **full)}
    session = session_of(shepherd, add(shepherd, "limited", refusal))
    shepherd.reaches(session, "blocked/limit")
    add(shepherd, "next")

    eventually(lambda: states(shepherd), {"limited": "done", "next": "done"}, timeout_s=360)

    assert shepherd.client.sessions()[1]["createdAt"] >= reset * 1000
    assert "usage limit has reset" in shepherd.prompts(session)[1]
    assert shepherd.client.messages(session["id"]) == []


def test_the_time_of_a_reset_is_read_from_the_error():
    noon = 1_772_625_600_000  # 2026-03-04 12:00 UTC
    assert reset_time("hit your limit · resets 1:30pm (UTC)", noon) == noon + 91 * 60_000 - 1
    assert reset_time("resets 12pm (Europe/Paris)", noon) == noon + (23 * 60 + 1) * 60_000 - 1
    assert reset_time("resets 3pm (Nowhere/Land)", noon) is None


def test_a_spent_budget_interrupts_and_asks(stage):
    shepherd = stage.serve(SHEPHERD_DAILY_BUDGET_USD="5")
    shepherd.allow_all_commands()
    two_dollars = bash(gate("never")) | {"usage": {"output_tokens": 100_000}}
    session = shepherd.start(two_dollars, budget_usd=1.5)

    request = shepherd.request_of(session)
    assert "has cost $2.00, and its budget is $1.50" in request["input"]["text"]
    assert (shepherd.status(session), len(shepherd.events(session, "Interrupt"))) == (
        "blocked/dialog",
        1,
    )
    shepherd.client.answer(request["id"], "allow")
    shepherd.reaches(session, "done/finished")

    others = [shepherd.start(two_dollars) for _ in range(2)]
    requests = [shepherd.request_of(other) for other in others]
    assert "the day's budget is $5.00" in shepherd.client.backlog_status()["hold"]
    shepherd.client.answer(requests[0]["id"], option=1)
    for other in others:
        shepherd.reaches(other, "done/finished")
    assert shepherd.client.backlog_status()["hold"] is None
