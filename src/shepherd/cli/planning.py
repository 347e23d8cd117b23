"""Commands for build queues and usage."""

import sys
import time
from typing import Literal

import typer

from shepherd.cli import shown_steps
from shepherd.cli.arguments import AsJson, FromFile, SessionName, given_text
from shepherd.cli.connection import connect
from shepherd.cli.output import money, say, say_json, say_table, step_lines
from shepherd.domain import checklist, responses
from shepherd.domain.errors import BadInput
from shepherd.providers import registry as providers

app = typer.Typer()

_GROUPS: dict[str, Literal["byDay", "byRepo", "byModel", "bySession"]] = {
    "day": "byDay",
    "repo": "byRepo",
    "model": "byModel",
    "session": "bySession",
}
_BAR_WIDTH = 20


@app.command()
def queue(
    session: SessionName,
    file: FromFile = None,
    approve: bool = typer.Option(False, "--approve", help="Approve the steps."),
    as_json: AsJson = False,
) -> None:
    """Show a session's build queue, replace its steps from a Markdown list, or approve them."""
    client = connect()
    session_id = client.find(session)["id"]
    text = given_text(None, file) if file else None  # A pipe may begin with this same command.
    found = client.queue(session_id)
    if file or approve:
        shown_steps.require_unchanged(client.home, session_id, found["revision"], found["steps"])
    if text is not None:
        items, _ = checklist.parse(text)
        parts = (item.prompt.partition("\n") for item in items if not item.done)
        steps = [{"title": title, "detail": detail} for title, _, detail in parts]
        found = client.write_queue(session_id, steps, found["revision"])
    if approve:
        found = client.approve_queue(session_id, found["revision"])
    if found["revision"]:
        shown_steps.remember(client.home, session_id, found["revision"])
    if as_json:
        say_json(found)
    elif found["steps"]:
        say(step_lines(found["steps"]))
        print("Approved." if found["approved"] else "Not approved.", file=sys.stderr)
    else:
        say("It has no steps. `shepherd new --build-queue` has an agent plan first.")


@app.command()
def usage(
    session: str | None = typer.Argument(None, help="One session, by model and sub-agent."),
    by: str = typer.Option("day", metavar="GROUP", help="day, repo, model or session."),
    days: int = typer.Option(30, min=1, help="How far back to go."),
    as_json: AsJson = False,
) -> None:
    """Show tokens, their estimated cost, and the plan's limits."""
    if by not in _GROUPS:
        raise BadInput(f"Usage cannot be shown by `{by}`. Use one of: {', '.join(_GROUPS)}.")
    client = connect()
    if session:
        own = client.session_usage(client.find(session)["id"])
        if as_json:
            say_json(own)
            return
        parts = own["byModel"] | {f"sub-agent {k[:8]}": v for k, v in own["bySubagent"].items()}
        _say_totals("OF IT", parts, own)
        if own["contextPct"] is not None:
            say(f"Its context is {own['contextPct']:g}% full.")
        if own["skippedLines"]:
            say(f"{own['skippedLines']} lines of its transcripts could not be read.")
        return
    everything = client.usage(days)
    if as_json:
        say_json(everything)
        return
    parts = everything[_GROUPS[by]]
    if by == "session":
        names = {s["id"]: f"{s['name']} ({s['id'][:8]})" for s in client.sessions(archived=True)}
        parts = {names[key]: part for key, part in parts.items()}
    _say_totals(by.upper(), parts, everything)
    _say_limits(everything["limits"])


def _say_limits(limits: responses.Limits) -> None:
    older_servers: dict[str, responses.PlanWindows] = {providers.DEFAULT: limits}
    plans = limits.get("byProvider", older_servers)
    for provider, plan in plans.items():
        whose = "the" if list(plans) == [providers.DEFAULT] else f"{provider}'s"
        for name, window in (("5-hour", plan["fiveHour"]), ("7-day", plan["sevenDay"])):
            if window:
                when = time.strftime("%a %H:%M", time.localtime(window["resetsAt"] / 1000))
                say(f"{window['usedPct']:g}% of {whose} {name} limit is used. It resets {when}.")


def _say_totals(
    header: str, parts: dict[str, responses.UsageTotals], whole: responses.UsageSummary
) -> None:
    largest = max((part["total"] for part in parts.values()), default=0) or 1

    def row(name: str, part: responses.UsageTotals, bar: str) -> tuple[str, ...]:
        counts = (part["input"], part["output"], part["cacheRead"], part["cacheWrite"])
        return (name, *(f"{count:,}" for count in counts), money(part), bar)

    rows = [row(k, v, "█" * round(_BAR_WIDTH * v["total"] / largest)) for k, v in parts.items()]
    headers = (header, "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST", "TOKENS")
    say_table(headers, [*rows, row("total", whole, f"{whole['total']:,}")])
    if whole["unpricedModels"]:
        say(f"No price is known for {', '.join(whole['unpricedModels'])}. Set `prices`.")
