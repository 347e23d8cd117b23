"""Commands that look at an agent's changes, and answer them."""

import re
import sys

import typer

from shepherd.cli.arguments import AsJson, FromFile, SessionName, given_text, unmarked
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.messages import say_outcome
from shepherd.cli.output import quoted, say, say_json, say_table
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import BadInput
from shepherd.domain.text import listing, visible

app = typer.Typer()

_COMMENT = re.compile(
    r"\s*(?:[-*]\s+)?(\S.*?):(\d{1,8})(?:-(\d{1,8}))?(?::\s*|\s+)(\S.*)", re.DOTALL
)
_HOW = "Write one like 'src/app.py:12 Rename this'."
_SIGNS = {"added": "A", "modified": "M", "deleted": "D", "renamed": "R"}


@app.command()
def diff(
    session: SessionName,
    path: str | None = typer.Argument(None, help="One file, however large its changes."),
    new: bool = typer.Option(False, "--new", help="Only what changed since your last look."),
    stat: bool = typer.Option(False, "--stat", help="Only list the files."),
    as_json: AsJson = False,
) -> None:
    """Show all that an agent has changed, committed or not. `land` lands what this showed."""
    client, found = connect_to_session(session)
    shown = client.diff(found["id"], since=found["seen"] if new else None, path=path)
    if as_json:
        say_json(shown)
    else:
        _say_diff(shown, patches=not stat, nothing=f"Nothing {'new' if new else 'has changed'}.")
    if not (stat or path):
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
    say_outcome(client, found, message_id, f"{len(parsed)} comment{'s' * (len(parsed) > 1)}")


@app.command()
def collisions(
    tell: str | None = typer.Option(
        None, metavar="SESSION", help="Tell this agent what it collides with."
    ),
    as_json: AsJson = False,
) -> None:
    """List the sessions whose changes would conflict with each other, or with their base."""
    client = connect()
    if tell:
        told = client.find(tell)
        say_outcome(client, told, client.tell_of_collisions(told["id"]), "the collisions")
        return
    found, sessions = client.collisions(), {s["id"]: s for s in client.sessions(archived=True)}
    if as_json:
        say_json(found)
    elif not found:
        say("Nothing collides.")
    else:
        rows = []
        for collision in found:
            one, *others = (sessions[key] for key in collision["sessionIds"])
            against = (
                listing([other["name"] for other in others]) or f"its base, {one['baseBranch']}"
            )
            rows.append(((one["name"], "bold"), against, listing(collision["files"], 20)))
        say_table(("SESSION", "CONFLICTS WITH", "IN"), rows)


@app.command()
def review(
    session: SessionName,
    send_back: bool = typer.Option(
        False, "--send-back", help="Give findings to the agent, up to three rounds."
    ),
    as_json: AsJson = False,
) -> None:
    """Have a second, read-only Claude judge the changes. Exits 1 unless it approves."""
    client, found = connect_to_session(session)
    with client.events() as stream:
        verdict = client.review(found["id"], send_back=send_back)
        print(f"Reviewing {verdict['head'][:12]}…", file=sys.stderr)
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


def _say_diff(shown: shipping_responses.Diff, *, patches: bool, nothing: str) -> None:
    for file in shown["files"]:
        name = f"{file['oldPath']} → {file['path']}" if file["oldPath"] else file["path"]
        size = "binary" if file["binary"] else f"+{file['additions']} -{file['deletions']}"
        modes = file["oldMode"] and file["newMode"] and file["oldMode"] != file["newMode"]
        remarks = [size, *([f"mode {file['oldMode']} → {file['newMode']}"] if modes else [])]
        remarks += ["too large to show: name the file to see it"] if file["truncated"] else []
        title = f"{_SIGNS[file['status']]} {name} ({', '.join(remarks)})".replace("\n", "\\n")
        typer.secho(visible(title), bold=patches)
        if patches:
            _say_patch(file["patch"], file["path"])
    if not shown["files"]:
        say(nothing)
    if shown["note"]:
        say(shown["note"])


def _say_patch(patch: str, path: str) -> None:
    patch = visible(patch.replace("\r\n", "\n"))
    if not (patch and sys.stdout.isatty()):
        print(patch, flush=True)
        return
    from rich.console import Console
    from rich.syntax import Syntax
    from rich.text import Text

    lines = patch.removesuffix("\n").split("\n")
    code = "\n".join("" if line[:1] in "@\\" else line[1:] for line in lines)
    syntax = Syntax("", Syntax.guess_lexer(path), theme="ansi_dark")
    coloured = syntax.highlight(code).split("\n", allow_blank=True)
    out = Text()
    for line, body in zip(lines, coloured, strict=False):
        if line[:1] in "@\\":
            out.append(f"{line}\n", "cyan")
        else:
            mark = {"+": "black on green", "-": "white on red"}.get(line[0], "")
            out.append(line[0], mark).append_text(body).append("\n")
    Console().print(out, soft_wrap=True)
