"""`shepherd ls`."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import typer

from shepherd.cli import output, progress
from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json
from shepherd.cli.session_filter import (
    LANDED,
    SessionFilter,
    checked_agents,
    checked_statuses,
    repo_paths,
)
from shepherd.client import Client, ServerUnreachable
from shepherd.domain import responses, shipping_responses

app = typer.Typer()

_NO_SESSIONS = 'No sessions. Start one in a repo with `shepherd new "your task"`.'
_NO_MATCH = "No session matches. `shepherd ls --all` lists every one."
_REDRAW_S = 0.1
_UNFILTERED = SessionFilter()


class _Listing(NamedTuple):
    sessions: list[responses.Session]
    marks: dict[str, str]  # By session id. See `shipping_mark`.


@app.command()
def ls(
    watch: bool = typer.Option(False, "--watch", "-w", help="Keep the list up to date."),
    with_archived: bool = typer.Option(False, "--all", "-a", help="Archived ones too."),
    repo: str | None = typer.Option(
        None,
        "--repo",
        "-r",
        help="Only those of this repo. Give its name, or a folder such as `.`.",
    ),
    status: list[str] | None = typer.Option(
        None, "--status", "-s", help="Only those with this status or reason, or `landed`."
    ),
    agent: list[str] | None = typer.Option(
        None, "--agent", metavar="AGENT", help="Only those of this agent CLI."
    ),
    needs_you: bool = typer.Option(
        False, "--needs-you", help="Only those that are blocked or have an open request."
    ),
    search: str = typer.Option(
        "", metavar="TEXT", help="Only those with this text in their name, prompt or branch."
    ),
    as_json: AsJson = False,
) -> None:
    """List the sessions: those that need you first, the longest wait on top."""
    statuses, client = checked_statuses(status or (), LANDED), connect()
    wanted = SessionFilter(
        with_archived=with_archived or "archived" in statuses,
        repo_paths=() if repo is None else repo_paths(client, repo),
        statuses=statuses,
        agents=checked_agents(client, agent or ()),
        needs_you=needs_you,
        search=search,
    )
    if watch:
        with suppress(KeyboardInterrupt):
            watch_sessions(client, wanted, as_json=as_json)
        return
    sessions, marks = _fetch(client, wanted)
    if as_json:
        say_json(sessions)
    elif not sessions:
        say(_NO_MATCH if wanted.narrows else _NO_SESSIONS)
    else:
        output.say_sessions(sessions, marks)
        if hint := _answer_hint(sessions):
            say(f"\n{hint}")


def shipping_mark(session: responses.Session, last: shipping_responses.Landing | None) -> str:
    """Return `landed` or `landing` if that is true of the session's present work, or else ""."""
    if last and (last["state"] in ("queued", "testing", "waiting") or last["withAgent"]):
        return "landing"
    pull = session["pullRequest"]
    heads = [last["head"]] if last and last["state"] == "landed" else []
    heads += [pull["head"]] if pull and pull["state"] == "merged" else []
    return (
        LANDED if session["snapshot"] in heads or (heads and session["changedFiles"] == 0) else ""
    )


def watch_sessions(
    client: Client, wanted: SessionFilter = _UNFILTERED, *, as_json: bool = False
) -> None:
    """Show the list until interrupted: in place on a terminal, and else once for each change."""
    with progress.hidden():
        if as_json or not sys.stdout.isatty():
            _print_each_change(_listings(client, wanted), as_json=as_json)
        else:
            _redraw(_listings(client, wanted), _NO_MATCH if wanted.narrows else _NO_SESSIONS)


def _print_each_change(listings: Iterator[_Listing | None], *, as_json: bool) -> None:
    shown = None
    for listing in filter(None, listings):
        if as_json and (shown is None or listing.sessions != shown.sessions):
            say_json(listing.sessions, one_line=True)
        elif not as_json and listing != shown:
            output.say_sessions(*listing)
            say("")
        shown = listing


def _redraw(listings: Iterator[_Listing | None], if_empty: str) -> None:
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    with Live(console=output.console(), auto_refresh=False) as live:
        for listing in listings:
            if listing and listing.sessions:
                table = output.table(*output.session_columns(*listing, live.console.width))
                live.update(Group(table, Text(f"\n{_answer_hint(listing.sessions)}")), refresh=True)
            else:
                down = "The server is down, and the agents work on. Waiting for it…"
                live.update(Text(down if listing is None else if_empty), refresh=True)


def _answer_hint(sessions: list[responses.Session]) -> str:
    asking = [s for s in sessions if s["openRequests"]]
    name = output.quoted(asking[0]["name"]) if asking else ""
    return f"Answer with `shepherd answer {name}`." if asking else ""


def _fetch(client: Client, wanted: SessionFilter) -> _Listing:
    sessions = client.sessions(archived=wanted.with_archived)
    last_landings = {landing["sessionId"]: landing for landing in client.landings()}
    marks = {s["id"]: shipping_mark(s, last_landings.get(s["id"])) for s in sessions}
    chosen = [s for s in sessions if wanted.fits(s, is_landed=marks[s["id"]] == LANDED)]
    return _Listing(output.most_urgent_first(chosen), {s["id"]: marks[s["id"]] for s in chosen})


def _listings(client: Client, wanted: SessionFilter) -> Iterator[_Listing | None]:
    """Yield the list after each change and each second, or None while the server is down."""
    with client.events() as stream:
        while True:
            try:
                yield _fetch(client, wanted)
            except ServerUnreachable:
                yield None
            with suppress(TimeoutError):
                stream.next(1)
                deadline = time.monotonic() + _REDRAW_S
                while (left_s := deadline - time.monotonic()) > 0:
                    stream.next(left_s)
