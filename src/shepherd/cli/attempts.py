"""Commands that start, compare and choose among attempts at one task."""

import sys
from pathlib import Path

import typer

from shepherd.cli import answering, patches
from shepherd.cli.arguments import AsJson, SessionName
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import age, quoted, say, say_json, say_table, verdict_label
from shepherd.cli.session_flags import SessionFlags
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.attempt_responses import ComparedAttempt, Comparison
from shepherd.domain.attempts import MAX_ATTEMPTS
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.text import listing
from shepherd.domain.verifications import OUTCOME_LABELS

app = typer.Typer()


def choices(
    count: int | None, variants: list[str], prompts: list[str]
) -> list[dict[str, str | None]]:
    """Return each attempt's own fields. Lists that are shorter than ``count`` are used in turn."""
    needed = max(len(variants), len(prompts))
    count = needed if count is None else count
    if not max(needed, 2) <= count <= MAX_ATTEMPTS:
        raise BadInput(
            f"A task takes 2 to {MAX_ATTEMPTS} attempts, and at least one for each --attempt or "
            "--attempt-prompt. Change --attempts."
        )
    found: list[dict[str, str | None]] = []
    for number in range(count):
        agent, _, model = variants[number % len(variants)].partition(":") if variants else ("",) * 3
        prompt = prompts[number % len(prompts)] if prompts else None
        found.append({"agent_provider": agent or None, "model": model or None, "prompt": prompt})
    return found


def start(
    client: Client,
    repo: Path,
    text: str,
    attempts: list[dict[str, str | None]],
    flags: SessionFlags,
    env: dict[str, str] | None,
    *,
    as_json: bool,
) -> None:
    for attempt in attempts:
        if attempt["prompt"]:
            attempt["prompt"] = f"{text}\n\n{attempt['prompt']}".strip()
    started = client.start_attempts(repo, text, attempts, env=env, **flags._asdict())
    if as_json:
        say_json(started)
        return
    sessions = [client.session(key) for key in started["sessionIds"]]
    say(f"Started {listing([session['name'] for session in sessions], MAX_ATTEMPTS)}.")
    for warning in client.start_warnings(
        repo, flags.base_branch, with_changes=bool(flags.with_changes)
    ):
        say(warning)
    if asked := [r for r in client.requests() if r["sessionId"] in started["sessionIds"]]:
        answering.offer(client, asked)
    say(f"Compare them with `shepherd compare {quoted(sessions[0]['name'])} --wait`.")


@app.command()
def compare(
    session: SessionName,
    other: str | None = typer.Argument(
        None, metavar="[SESSION]", help="Show the diff from the first attempt to this one."
    ),
    wait: bool = typer.Option(False, "--wait", help="Wait until all are finished and compared."),
    output: bool = typer.Option(False, "--output", help="Print the runs that this one has failed."),
    as_json: AsJson = False,
) -> None:
    """Show the attempts at a task side by side, ranked by each other's tests."""
    client = connect()
    names = {each["name"] for each in client.sessions(archived=True)}
    is_stem = session not in names and f"{session}-1" in names  # As given to `new --name`.
    found = client.find(f"{session}-1" if is_stem else session)
    group = _group_of(found)
    if other:
        diff = client.diff_attempts(group, found["id"], client.find(other)["id"])
        if as_json:
            say_json(diff)
        elif not diff["files"]:
            say("They have the same files.")
        elif sys.stdout.isatty():
            patches.say_files(diff["files"], with_hunks=True)
        else:
            patches.write(patches.of_diff(client, found["id"], diff, None))
        return
    with client.events() as stream:
        while (comparison := client.comparison(group))["state"] in (
            "working",
            "comparing",
        ) and wait:
            while stream.next(None)["event"] not in (
                "session:updated",
                "session:status",
                "session:archived",
                "resync",
            ):
                pass
    if as_json:
        say_json(comparison)
    elif output:
        _say_failed_runs(client, comparison, found["id"])
    else:
        _say_comparison(comparison)


@app.command()
def keep(session: SessionName, as_json: AsJson = False) -> None:
    """Keep this attempt, and archive the other attempts at its task."""
    client, found = connect_to_session(session)
    comparison = client.keep_attempt(_group_of(found), found["id"])
    if as_json:
        say_json(comparison)
        return
    others = [each["name"] for each in comparison["attempts"] if each["sessionId"] != found["id"]]
    say(f"Kept {found['name']}, and archived {listing(others, MAX_ATTEMPTS)}.")
    say(f"Land it with `shepherd land {quoted(found['name'])}`.")


def _group_of(session: responses.Session) -> str:
    if group := session.get("attemptsId"):
        return group
    raise WrongState(
        f"{session['name']} is not one of several attempts. Start some with "
        "`shepherd new --attempts 3`."
    )


def _say_comparison(comparison: Comparison) -> None:
    attempts = comparison["attempts"]
    names = {attempt["sessionId"]: attempt["name"] for attempt in attempts}
    headers = ("RANK", "NAME", "AGENT", "VERDICT", "SIZE", "TIME", "COST", "TESTS")
    say_table(headers, [_row(attempt, names) for attempt in attempts])
    say(f"\n{comparison['summary']}")
    if comparison["state"] == "compared" and len(attempts) > 1:
        first, second = (quoted(attempt["name"]) for attempt in attempts[:2])
        say(f"`shepherd compare {first} {second}` shows a diff, and `shepherd keep` chooses one.")


def _row(attempt: ComparedAttempt, names: dict[str, str]) -> tuple[str, ...]:
    summary, took_ms, cost = attempt["changeSummary"], attempt["durationMs"], attempt["costUsd"]
    tests = attempt["crossTests"]
    failed = [names.get(t["testsOf"], "?") for t in tests if t["outcome"] != "passed"]
    score = f"passes {len(tests) - len(failed)} of {len(tests)}" if tests else "-"
    return (
        str(attempt["rank"] or "-"),
        attempt["name"],
        ":".join(filter(None, (attempt["agentProvider"], attempt["model"]))),
        verdict_label(attempt["verification"]) or "-",
        f"+{summary['additions']} -{summary['deletions']}" if summary else "-",
        "-" if took_ms is None else age(1, 1 + took_ms),
        "-" if cost is None else f"${cost:,.2f}",
        attempt["note"] or score + (f", not those of {listing(failed)}" if failed else ""),
    )


def _say_failed_runs(client: Client, comparison: Comparison, session_id: str) -> None:
    attempts = {attempt["sessionId"]: attempt for attempt in comparison["attempts"]}
    failed = [t for t in attempts[session_id]["crossTests"] if t["outcome"] != "passed"]
    for test in failed:
        owner = attempts[test["testsOf"]]["name"] if test["testsOf"] in attempts else "another"
        printed = client.test_run(test["runId"])["output"].rstrip()
        say(f"--- With the tests of {owner}: {OUTCOME_LABELS[test['outcome']]} ---\n{printed}\n")
    if not failed:
        say(attempts[session_id]["note"] or "Its code has failed no attempt's tests.")
