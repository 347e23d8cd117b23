"""What `new` and `backlog add` ask and say about the existing work that they start from."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli import progress
from shepherd.cli.output import age, say_aside, say_json, say_table
from shepherd.cli.session_flags import SessionFlags
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, NotFound

Continue = Annotated[
    bool, typer.Option("--continue", help="Choose one of your conversations, and take it over.")
]
_SHOWN = 20


def source_of(session: responses.Session) -> str:
    """Name what a session has started from, such as `main` or `#12 against main`."""
    base, started = session["baseBranch"] or "", session.get("startedFrom")
    if started and (pull := started["pullRequest"]):
        return f"#{pull['number']} against {base}"
    return f"{started['branch']} against {base}" if started and started["branch"] else base


def with_conversation(
    client: Client, repo: Path, env: dict[str, str] | None, flags: SessionFlags, *, as_json: bool
) -> SessionFlags:
    """Return the flags with the id of the conversation that the user chooses."""
    if flags.conversation_id:
        return flags
    found = client.earlier_conversations(repo, env=env)
    if not found:
        raise NotFound(
            "Claude Code has no earlier conversation in this repo. Start without --continue, or "
            "set CLAUDE_CONFIG_DIR if yours are elsewhere."
        )
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    shown = found[:_SHOWN] if is_interactive else found
    if as_json:
        say_json(found)
    else:
        rows = [
            (str(n), c["id"][:8], age(c["updatedAt"]), c["branch"] or "-", Path(c["folder"]).name,
             c["title"])
            for n, c in enumerate(shown, 1)
        ]  # fmt: skip
        say_table(("#", "ID", "AGE", "BRANCH", "FOLDER", "TITLE"), rows)
    if not is_interactive:
        raise BadInput("Nothing was started. Choose one with `--conversation ID`, or `latest`.")
    if older := len(found) - len(shown):
        say_aside(f"Pipe this command to `cat` to list the {older} older ones too.")
    ids = {str(number): each["id"] for number, each in enumerate(shown, 1)}
    with progress.cleared():
        while (choice := typer.prompt("Which one", default="1").strip()) not in ids:
            typer.echo(f"Type a number from 1 to {len(ids)}, or press Ctrl-C.")
    return flags._replace(conversation_id=ids[choice])
