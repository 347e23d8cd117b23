"""The list of sessions. `shepherd ls` gets here without Typer."""

from shepherd.cli import output
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json, say_table
from shepherd.domain import responses

NO_SESSIONS = 'No sessions. Start one in a repo with `shepherd new "your task"`.'


def say_sessions(*, with_archived: bool, as_json: bool) -> None:
    sessions = output.most_urgent_first(connect().sessions(archived=with_archived))
    if as_json:
        say_json(sessions)
    elif not sessions:
        say(NO_SESSIONS)
    else:
        say_table(output.SESSION_HEADERS, [output.session_row(s) for s in sessions])
        if words := hint(sessions):
            say(f"\n{words}")


def hint(sessions: list[responses.Session]) -> str:
    asking = [s for s in sessions if s["openRequests"]]
    name = output.quoted(asking[0]["name"]) if asking else ""
    return f"Answer with `shepherd answer {name}`." if asking else ""
