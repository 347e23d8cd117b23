"""Commands that get you into a session's workspace."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time

import typer

from shepherd.cli import shell_environment
from shepherd.cli.arguments import CommandWords, SessionName, as_script
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import quoted, say, say_aside, say_table
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, ToolFailed, WrongState
from shepherd.domain.text import plain_output

app = typer.Typer()

_EDITORS = ("code", "cursor", "idea", "pycharm", "webstorm", "goland", "rustrover", "zed")
_TIMED_OUT = 124  # As timeout(1) exits.
_UNFINISHED_STYLE = re.compile(r"(\x1b(\[[0-9;?]{0,40})?)?\Z")


@app.command()
def path(session: SessionName) -> None:
    """Print the folder of a session's workspace."""
    client, found = connect_to_session(session)
    folder = _folder(client, found)
    _warn_of_sandbox(found)
    say(folder) if sys.stdout.isatty() else print(folder)


@app.command()
def warm() -> None:
    """List the workspaces that are prepared for new agents."""
    rows = [
        [(text, "") for text in (w["repoPath"], w["sandboxProfile"], w["state"], w["note"] or "")]
        for w in connect().warm_workspaces()
    ]
    if rows:
        say_table(("REPO", "PROFILE", "STATE", "NOTE"), rows)
    else:
        say(
            "None is prepared on this machine. Warming begins when an agent starts in a repo that "
            "has `setup` and `warm_workspaces`. Set both with `shepherd repo-config`."
        )


@app.command()
def shell(session: SessionName) -> None:
    """Open a shell in the workspace, under the session's profile. Ctrl-Q detaches."""
    from shepherd.cli import remote_terminal

    client, found = connect_to_session(session)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("A shell takes a terminal. `shepherd exec` runs a single command.")
    shell_environment.renew(client, found)
    client.start_shell(found["id"])
    say(remote_terminal.attach(client.url, client.headers, found["id"], shell=True))


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_(
    session: SessionName,
    command: CommandWords,
    timeout: float = typer.Option(600, metavar="SECONDS", help="End it after this long."),
) -> None:
    """Run a command in the workspace, under the session's profile, and exit as it does."""
    script = as_script(command)
    client, found = connect_to_session(session)
    shell_environment.renew(client, found)
    began = time.monotonic()
    code = client.exec_streaming(found["id"], script, _Printer().write, timeout_s=timeout)
    if code is None:
        is_late = time.monotonic() - began >= timeout
        why = f"taking over {timeout:g} s (--timeout)" if is_late else "printing over 100 MB"
        say_aside(f"shepherd: It was ended for {why}.")
    sys.exit(_TIMED_OUT if code is None else code)


class _Printer:
    """What an agent's code prints must not control the user's terminal, beyond its own line."""

    def __init__(self) -> None:
        self._held = ""

    def write(self, text: str) -> None:
        if sys.stdout.isatty():
            text, held, *_ = _UNFINISHED_STYLE.split(self._held + text, maxsplit=1)
            self._held = held or ""
            text = "\r".join(plain_output(part.encode()) for part in text.split("\r"))
        print(text, end="", flush=True)


@app.command()
def edit(
    session: SessionName,
    editor: str | None = typer.Option(
        None, "--editor", "-e", help="Default: $VISUAL, or else VS Code, Cursor or a JetBrains IDE."
    ),
    yes: bool = typer.Option(False, "--yes", "-y", help="Open a sandboxed agent's files unasked."),
) -> None:
    """Open the workspace in your editor."""
    client, found = connect_to_session(session)
    folder, argv = _folder(client, found), _editor(editor)
    is_risky = _warn_of_sandbox(found)
    if is_risky and not (yes or (sys.stdin.isatty() and typer.confirm("Open it anyway?"))):
        raise WrongState("Nothing was opened. With --yes it is opened without asking.")
    sys.exit(subprocess.call([*argv, folder]))


def _warn_of_sandbox(session: responses.Session) -> bool:
    if is_sandboxed := session["sandboxProfile"] != "trusted":
        say_aside(
            "A sandboxed agent has written this folder, with its .git. If your editor or prompt "
            "runs git or other tools there, the agent can leave its sandbox through them. "
            f"`shepherd shell {quoted(session['name'])}` stays inside it."
        )
    return is_sandboxed


def _folder(client: Client, session: responses.Session) -> str:
    name = quoted(session["name"])
    if session["archivedAt"]:
        raise WrongState(f"{name} is archived. `shepherd restore {name}` brings its files back.")
    if session["external"]:
        raise WrongState(f"{name} runs in a folder of its own, and has no workspace.")
    if session["host"] != "local" or not client.is_local:
        raise WrongState(f"The workspace is on another machine. Use `shepherd shell {name}`.")
    return str(session["worktreePath"])


def _editor(chosen: str | None) -> list[str]:
    installed = next(filter(shutil.which, _EDITORS), None)
    command = chosen or os.environ.get("VISUAL") or installed or os.environ.get("EDITOR") or ""
    try:
        argv = [command] if shutil.which(command) else shlex.split(command)
    except ValueError as error:
        raise BadInput(
            f"The editor `{command}` cannot be read: {error}. Check its quotes."
        ) from None
    if not argv:
        raise ToolFailed("No editor was found. Name one with --editor, or set VISUAL.")
    if not shutil.which(argv[0]):
        raise ToolFailed(f"The editor `{argv[0]}` is not on PATH. Name another with --editor.")
    return argv
