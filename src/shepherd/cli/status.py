"""Commands that show what agents are doing."""

import textwrap
import time
from contextlib import suppress

import typer

from shepherd.cli import agents, history, output
from shepherd.cli.arguments import AsJson, SessionName
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import age, say, say_json, say_table
from shepherd.cli.session_filter import checked_statuses
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.text import one_line

app = typer.Typer()

_TIMED_OUT = 124  # As `timeout` exits.
_MAX_ERROR_LINES = 10
_SUBAGENT_STATES = {"done": "finished", "failed": "failed", "stopped": "stopped", None: "ended"}


@app.command()
def log(
    session: SessionName,
    follow: bool = typer.Option(False, "--follow", "-f", help="Keep printing new ones."),
    as_json: bool = typer.Option(
        False, "--json", help="Print JSON; with --follow, one event a line."
    ),
) -> None:
    """Print a session's timeline of prompts, tool calls and answers."""
    client, found = connect_to_session(session)
    agents.require(client, found, "events")
    session_id = found["id"]
    if as_json and not follow:
        say_json(list(client.timeline(session_id)))
        return
    seq = 0
    with client.events() as stream, suppress(KeyboardInterrupt):
        events = client.timeline(session_id)
        while True:
            for event in events:
                if event["seq"] > seq:
                    seq = event["seq"]
                    if as_json:
                        say_json(event, one_line=True)
                    else:
                        _say_event(client, session_id, event)
            if not follow:
                return
            frame = stream.next_about(session_id, None)
            if frame["event"] == "resync":
                events = client.timeline(session_id, after=seq)
            elif frame["event"] == "session:hook":
                events = iter([frame["data"]["event"]])


def _say_event(client: Client, session_id: str, event: responses.Event) -> None:
    """Print one line, and below it the rest of a final answer or of an error."""
    when = time.strftime("%H:%M:%S", time.localtime(event["receivedAt"] / 1000))
    agent = f"[{event.get('agentType', '')} {event['agentId'][:6]}]" if "agentId" in event else ""
    display, kind = history.display_of(event), event.get("kind", "other")
    about = [display.get("text"), event.get("summary"), display.get("ending")]
    about += [event.get("reason"), event.get("source")]
    words, lines = [one_line(agent), one_line(next(filter(None, about), ""), 300)], []
    if history.ends_turn(event):
        words[1:], lines = [], history.closing_words(client, session_id, event).splitlines()
    elif event.get("status", "ok") != "ok" and "toolUseId" in event:
        words.append(f"[{'failed' if event['status'] == 'error' else event['status']}]")
        lines = _error_lines(history.whole_display(client, session_id, event).get("error", ""))
    words += lines[:1]
    words += [f"({event['durationMs']} ms)"] if "durationMs" in event else []
    start = f"{when}  {one_line(event['event']) if kind == 'other' else kind:<20}  "
    say(f"{start}{' '.join(filter(None, words))}".rstrip())
    if lines[1:]:
        say(textwrap.indent("\n".join(lines[1:]), " " * len(start)))


def _error_lines(error: str) -> list[str]:
    """Keep the first line and the last ones, where a command's output usually has the cause."""
    lines = [one_line(line, 300) for line in error.splitlines() if line.strip()]
    if (left_out := len(lines) - _MAX_ERROR_LINES - 1) > 1:
        lines[1:-_MAX_ERROR_LINES] = [f"[{left_out} lines are left out]"]
    return lines


@app.command()
def wait(
    session: SessionName,
    until: list[str] | None = typer.Option(
        None,
        "--until",
        "--for",
        metavar="STATUS",
        help="A status or reason. Default: anything but running.",
    ),
    timeout: float | None = typer.Option(
        None, min=0, metavar="SECONDS", help="Give up after this long."
    ),
    as_json: AsJson = False,
) -> None:
    """Wait until an agent stops running. Exits 124 on a time-out, and 1 if it ended instead."""
    wanted = checked_statuses(until or ())
    client = connect()
    session_id = client.find(session)["id"]
    try:
        found = client.wait(session_id, *wanted, timeout_s=timeout)
        code = int(bool(wanted) and found["status"] not in wanted and found["reason"] not in wanted)
    except TimeoutError:
        found, code = client.session(session_id), _TIMED_OUT
    if as_json:
        say_json(found)
    else:
        say(f"{found['name']} is {output.status_of(found)}. {found['activity'] or ''}".rstrip())
    raise typer.Exit(code)


@app.command()
def subagents(session: SessionName, as_json: AsJson = False) -> None:
    """List a session's sub-agents, and how each has ended."""
    client, found = connect_to_session(session)
    agents.require(client, found, "subagents")
    roster = client.subagents().get(found["id"], [])
    if as_json:
        say_json(roster)
        return
    rows = [
        (
            agent["agentId"][:8],
            agent["agentType"],
            _SUBAGENT_STATES[agent.get("outcome")] if "endedAt" in agent else "live",
            age(agent["startedAt"], agent.get("endedAt")),
            agent.get("currentTool", ""),
            one_line(agent.get("description", "")),
        )
        for agent in roster
    ]
    say_table(("ID", "TYPE", "STATE", "RAN", "TOOL", "TASK"), rows)


@app.command()
def background(
    session: SessionName,
    stop: list[str] | None = typer.Option(
        None, metavar="ID", help="Stop this command. Can be repeated."
    ),
    as_json: AsJson = False,
) -> None:
    """List the commands that an agent has left running, or stop them."""
    client, found = connect_to_session(session)
    for command_id in dict.fromkeys(stop or ()):
        client.stop_background_command(found["id"], command_id)
        if not as_json:
            say(f"Stopped {command_id}.")
    commands = client.session(found["id"])["backgroundCommands"]
    if as_json:
        say_json(commands)
    elif commands:
        say_table(("ID", "COMMAND"), [(c["id"], one_line(c["command"])) for c in commands])
    else:
        say(f"{found['name']} has no background commands running.")


@app.command()
def messages(session: SessionName, as_json: AsJson = False) -> None:
    """List the messages sent to a session, and why any is waiting."""
    client, found = connect_to_session(session)
    sent = client.messages(found["id"])
    if as_json:
        say_json(sent)
        return
    rows = [
        (m["id"][:8], m["state"], age(m["createdAt"]), one_line(m["text"], 40), m["note"] or "")
        for m in sent
    ]
    say_table(("ID", "STATE", "AGE", "TEXT", "NOTE"), rows)


@app.command()
def screen(session: SessionName) -> None:
    """Print an agent's screen, or its last one if it has ended."""
    client, found = connect_to_session(session)
    say(client.screen(found["id"]))
