"""Commands that look at an agent's changes, and answer them."""

import re
import sys
from pathlib import PurePath

import typer

from shepherd.cli import patches
from shepherd.cli.arguments import AsJson, FromFile, SessionName, given_text, unmarked
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.messages import say_outcome
from shepherd.cli.output import quoted, say, say_aside, say_json, say_table
from shepherd.cli.terminal_client import TerminalClient
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.text import counted, listing

app = typer.Typer()

_COMMENT = re.compile(
    r"\s*(?:[-*]\s+)?(\S.*?):(\d{1,8})(?:-(\d{1,8}))?(?::\s*|\s+)(\S.*)", re.DOTALL
)
_HOW = "Write one like 'src/app.py:12 Rename this'."


@app.command()
def diff(
    session: SessionName,
    path: str | None = typer.Argument(None, help="One file, however large its changes."),
    *,
    new: bool = typer.Option(False, "--new", help="Only what changed since your last look."),
    stat: bool = typer.Option(False, "--stat", help="Only list the files."),
    landed: bool = typer.Option(False, "--landed", help="Show what it has landed instead."),
    turn: str | None = typer.Option(None, help="Only what this turn or checkpoint changed."),
    as_json: AsJson = False,
) -> None:
    """Show all that an agent has changed, committed or not. `land` lands what this showed.

    To a pipe or a file, it writes a patch that `git apply` takes.
    """
    if landed and (new or as_json or (stat and path)):
        raise BadInput("--landed takes a path or --stat, but not --new or --json.")
    if turn is not None and (landed or new):
        raise BadInput("--turn shows one turn, so it cannot go with --new or --landed.")
    client, found = connect_to_session(session)
    if landed:
        _say_landed(client, found, path, stat=stat)
        return
    if turn is None:
        shown = client.diff(found["id"], since=found["seen"] if new else None, path=path)
        remarks = [] if shown["files"] else ["Nothing new." if new else _why_empty(client, found)]
    else:
        shown = client.turn_diff(found["id"], turn, path=path)
        remarks = [] if shown["files"] else ["That turn changed nothing."]
    remarks += [shown["note"]] if shown["note"] else []
    if as_json:
        say_json(shown)
    elif stat or sys.stdout.isatty():
        patches.say_files(shown["files"], with_hunks=not stat)
        for remark in remarks:
            say(remark)
    else:
        patches.write(patches.of_diff(client, found["id"], shown, path))
        for remark in remarks:
            say_aside(remark)
    if not (stat or path or turn):
        client.mark_seen(found["id"], shown["head"])


@app.command()
def comment(
    session: SessionName,
    comments: list[str] | None = typer.Argument(
        None, metavar="['PATH:LINE TEXT']...", help="Or `-`, for one on each line."
    ),
    file: FromFile = None,
) -> None:
    """Send comments on lines of the diff that you last saw, as one message."""
    if file or comments == ["-"]:
        comments = re.split(r"\n(?=\S)", given_text(comments, file).strip())
    parsed = [_parsed(unmarked(text)) for text in comments or () if text]
    if not parsed:
        raise BadInput(f"There is no comment to send. {_HOW}")
    client, found = connect_to_session(session)
    message_id = client.comment(found["id"], parsed, head=found["seen"])
    say_outcome(client, found, message_id, counted(len(parsed), "comment"))


@app.command()
def collisions(
    tell: str | None = typer.Option(
        None, metavar="SESSION", help="Tell this agent what it collides with."
    ),
    output: bool = typer.Option(
        False, "--output", help="Also print the runs in which sessions have failed together."
    ),
    as_json: AsJson = False,
) -> None:
    """List the sessions whose changes conflict, or merge cleanly and fail the tests together."""
    client = connect()
    if tell:
        told = client.find(tell)
        say_outcome(client, told, client.tell_of_collisions(told["id"]), "the collisions")
        partners = (client.session(key) for key in told.get("failsWith", ()))
        if any(other["sandboxProfile"] != "trusted" for other in partners):
            say(
                "It does not get the failing output, which a sandboxed agent's code has written. "
                "Read it with `shepherd collisions --output`, and send what it needs."
            )
        return
    found, sessions = client.collisions(), {s["id"]: s for s in client.sessions(archived=True)}
    if as_json:
        say_json(found)
        return
    rows = []
    for collision in found:
        one, *others = (sessions[key] for key in collision["sessionIds"])
        against = listing([other["name"] for other in others]) or f"its base, {one['baseBranch']}"
        where = listing(collision["files"], 20)
        if run_id := collision.get("runId"):
            where = "the tests, which fail only when they are merged"
            if output:
                printed = client.test_run(run_id)["output"].rstrip()
                say(f"--- {one['name']} with {against} ---\n{printed}\n")
        rows.append(((one["name"], "bold"), against, where))
    say_table(("SESSION", "CONFLICTS WITH", "IN"), rows) if rows else say("Nothing collides.")
    if any("failsWith" in session for session in sessions.values()):  # As above.
        for trial in client.trial_merges():
            where = f"{trial['baseBranch']} of {PurePath(trial['repoPath']).name}"
            say(f"Trial merge on {where}: {trial['summary']}")
            if alone := [sessions[key]["name"] for key in trial["failAlone"] if key in sessions]:
                say(f"These fail by themselves: {listing(alone)}.")


@app.command()
def review(
    session: SessionName,
    send_back: bool = typer.Option(
        False, "--send-back", help="Give findings to the agent, up to three rounds."
    ),
    as_json: AsJson = False,
) -> None:
    """Have a second, read-only agent judge the changes. Exits 1 unless it approves."""
    client, found = connect_to_session(session)
    with client.events() as stream:
        verdict = client.review(found["id"], send_back=send_back)
        say_aside(f"Reviewing {verdict['head'][:12]}…")
        while verdict["state"] == "running":
            stream.next_about(found["id"], None)
            verdict = client.session(found["id"])["review"] or verdict
    if as_json:
        say_json(verdict)
    else:
        _say_review(verdict)
        if verdict["state"] == "changes" and not (send_back or found["autoReview"]):
            say(f"`shepherd findings {quoted(found['name'])} --send` gives these to the agent.")
    sys.exit(verdict["state"] != "approved")


@app.command()
def findings(
    session: SessionName, send: bool = typer.Option(False, "--send", help="Give them to the agent.")
) -> None:
    """Show what the last automatic review found."""
    client, found = connect_to_session(session)
    if send:
        say_outcome(client, found, client.send_findings(found["id"]), "the findings")
    elif found["review"]:
        _say_review(found["review"])
    else:
        say(f"It has no review. Start one with `shepherd review {quoted(found['name'])}`.")


def _parsed(text: str) -> responses.Json:
    found = _COMMENT.fullmatch(text)
    if found is None:
        raise BadInput(f"`{text[:80]}` names no line. {_HOW}")
    path, line, end_line, words = found.groups()
    ending = {"endLine": int(end_line)} if end_line else {}
    return {"path": path.removeprefix("./"), "line": int(line), "text": words, **ending}


def _say_review(verdict: shipping_responses.Review) -> None:
    words = {"approved": "Approved", "changes": "Changes wanted", "failed": "No verdict"}
    say(f"{words.get(verdict['state'], 'Still running')}. {verdict['summary']}")
    for finding in verdict["findings"]:
        place = ":".join(str(part) for part in (finding["path"], finding["line"]) if part)
        say(f"  {place or 'In general'} ({finding['severity']}): {finding['text']}")
    if verdict["note"]:
        say(verdict["note"])
    if not verdict["current"]:
        say("The work has changed since, so this verdict no longer counts.")


def _landed(client: TerminalClient, session_id: str) -> list[shipping_responses.Landing]:
    own = (landing for landing in client.landings() if landing["sessionId"] == session_id)
    return [landing for landing in own if landing["state"] == "landed"]


def _why_empty(client: TerminalClient, session: responses.Session) -> str:
    if not _landed(client, session["id"]):
        return "Nothing has changed."
    how = f"`shepherd diff {quoted(session['name'])} --landed`"
    return f"Nothing has changed since the work landed. {how} shows what landed."


def _say_landed(
    client: TerminalClient, session: responses.Session, path: str | None, *, stat: bool
) -> None:
    if not (landings := _landed(client, session["id"])):
        raise WrongState(f"{session['name']} has landed nothing. Leave --landed out.")
    found_path = False
    for landing in landings:
        say_aside(f"Landed on {landing['baseBranch']} as {(landing['commit'] or '')[:12]}:")
        if stat:
            for file in patches.landed_files(client, landing["id"]):
                say(f"{file['path']} ({patches.size_of(file)})")
        elif patch := patches.of_landing(client, landing["id"], path):
            patches.write(patch)
            found_path = True
    if path and not found_path:
        raise BadInput(f"No landing has changed `{path}`. Use --stat to list the files.")
