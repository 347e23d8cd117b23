"""Commands that show what agents are doing."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

import typer

from shepherd.cli import output
from shepherd.cli.arguments import AsJson, SessionName
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import age, say, say_json, say_table
from shepherd.client import Client, ServerUnreachable
from shepherd.domain import responses
from shepherd.domain.errors import BadInput
from shepherd.domain.text import one_line, suggest

app = typer.Typer()

_NO_SESSIONS = 'No sessions. Start one in a repo with `shepherd new "your task"`.'
_REDRAW_S = 0.1
_TIMED_OUT = 124  # As `timeout` exits.
_SUBAGENT_STATES = {"done": "finished", "failed": "failed", "stopped": "stopped", None: "ended"}


@app.command()
def ls(
    watch: bool = typer.Option(False, "--watch", "-w", help="Keep the list up to date."),
    with_archived: bool = typer.Option(False, "--all", "-a", help="Archived ones too."),
    as_json: AsJson = False,
) -> None:
    """List the sessions: those that need you first, the longest wait on top."""
    if watch:
        with suppress(KeyboardInterrupt):
            watch_sessions(connect(), with_archived=with_archived, as_json=as_json)
        return
    sessions = output.most_urgent_first(connect().sessions(archived=with_archived))
    if as_json:
        say_json(sessions)
    elif not sessions:
        say(_NO_SESSIONS)
    else:
        output.say_sessions(sessions)
        if hint := _answer_hint(sessions):
            say(f"\n{hint}")


def _answer_hint(sessions: list[responses.Session]) -> str:
    asking = [s for s in sessions if s["openRequests"]]
    name = output.quoted(asking[0]["name"]) if asking else ""
    return f"Answer with `shepherd answer {name}`." if asking else ""


def watch_sessions(client: Client, *, with_archived: bool = False, as_json: bool = False) -> None:
    """Show the list until interrupted: in place on a terminal, and else once for each change."""
    listings = _listings(client, with_archived)
    if as_json or not sys.stdout.isatty():
        shown = None
        for sessions in listings:
            if sessions is not None and sessions != shown:
                shown = sessions
                if as_json:
                    say_json(sessions, one_line=True)
                else:
                    output.say_sessions(sessions)
                    say("")
        return
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    with Live(console=output.console(), auto_refresh=False) as live:
        for sessions in listings:
            if sessions:
                rows = [output.session_row(session) for session in sessions]
                shown_table = output.table(output.SESSION_HEADERS, rows)
                live.update(Group(shown_table, Text(f"\n{_answer_hint(sessions)}")), refresh=True)
            else:
                down = "The server is down, and the agents work on. Waiting for it…"
                live.update(Text(down if sessions is None else _NO_SESSIONS), refresh=True)


def _listings(client: Client, with_archived: bool) -> Iterator[list[responses.Session] | None]:
    """Yield the list after each change and each second, or None while the server is down."""
    with client.events() as stream:
        while True:
            try:
                yield output.most_urgent_first(client.sessions(archived=with_archived))
            except ServerUnreachable:
                yield None
            with suppress(TimeoutError):
                stream.next(1)
                deadline = time.monotonic() + _REDRAW_S
                while (left_s := deadline - time.monotonic()) > 0:
                    stream.next(left_s)


@app.command()
def log(
    session: SessionName,
    follow: bool = typer.Option(False, "--follow", "-f", help="Keep printing new ones."),
    as_json: bool = typer.Option(
        False, "--json", help="Print JSON; with --follow, one event a line."
    ),
) -> None:
    """Print a session's timeline of prompts, tool calls and answers."""
    client = connect()
    session_id = client.find(session)["id"]
    if as_json and not follow:
        say_json(list(client.timeline(session_id)))
        return
    show = partial(say_json, one_line=True) if as_json else _say_event
    seq = 0
    with client.events() as stream, suppress(KeyboardInterrupt):
        events = client.timeline(session_id)
        while True:
            for event in events:
                if event["seq"] > seq:
                    seq = event["seq"]
                    show(event)
            if not follow:
                return
            frame = stream.next_about(session_id, None)
            if frame["event"] == "resync":
                events = client.timeline(session_id, after=seq)
            elif frame["event"] == "session:hook":
                events = iter([frame["data"]["event"]])


def _say_event(event: responses.Event) -> None:
    when = time.strftime("%H:%M:%S", time.localtime(event["receivedAt"] / 1000))
    words = [f"[{event.get('agentType', '')} {event['agentId'][:6]}]"] if "agentId" in event else []
    about = (event.get("summary"), event.get("message"), event.get("reason"), event.get("source"))
    words.append(next(filter(None, about), ""))
    if event.get("status", "ok") != "ok" and "toolUseId" in event:
        outcome = "failed" if event["status"] == "error" else event["status"]
        words.append(f"[{outcome}] {event['payload'].get('error', '')}".rstrip())
    words += [f"({event['durationMs']} ms)"] if "durationMs" in event else []
    say(f"{when}  {one_line(event['event']):<18}  {one_line(' '.join(words), 300)}".rstrip())


@app.command()
def wait(
    session: SessionName,
    until: list[str] | None = typer.Option(
        None, "--until", "--for", help="A status or reason. Default: anything but running."
    ),
    timeout: float | None = typer.Option(None, min=0, help="Give up after this many seconds."),
    as_json: AsJson = False,
) -> None:
    """Wait until an agent stops running. Exits 124 on a time-out, and 1 if it ended instead."""
    known = (*get_args(responses.Status), *get_args(responses.Reason))
    wanted = [word.rpartition("/")[2] for word in until or ()]
    for word in set(wanted) - set(known):
        hint = suggest(word, known) or f" Use one of: {', '.join(known)}."
        raise BadInput(f"`{word}` is no status or reason.{hint}")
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
