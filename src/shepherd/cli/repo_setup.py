"""Commands that set a repo up for Shepherd."""

import json
import sys
import time
from pathlib import Path

import typer

from shepherd.cli import shell_environment, type_ahead
from shepherd.cli.arguments import AsJson, Repo
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_aside, say_json, say_table
from shepherd.client import Client
from shepherd.client.connection import camel_case
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.domain.responses import Json
from shepherd.domain.setup_responses import SetupTrial
from shepherd.domain.text import listing

app = typer.Typer()

_LISTS = ("allowedHosts", "intakeAuthors", "testPaths")
_POLL_S = 0.2
_SHOWN_LINES = 40
_STEPS = {
    "workspace": "Making a scratch workspace…",
    "setup": "Running setup…",
    "test": "Running test…",
}
_SOURCES = {"yours": "yours", "file": ".shepherd.toml", "default": "default"}


@app.command()
def init(
    repo: Repo = Path(),
    setup: str | None = typer.Option(None, help="Use this command to prepare a workspace."),
    test: str | None = typer.Option(None, help="Use this command to test the work."),
    run: str | None = typer.Option(None, help="Use this command to start the dev server."),
    include: bool = typer.Option(True, help="Copy files such as .env into workspaces."),
    try_first: bool = typer.Option(True, "--try/--no-try", help="Try it in a scratch workspace."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Do not ask."),
) -> None:
    """Propose a repo's setup and test commands, try them, and write them to .shepherd.toml."""
    client = connect()
    proposal = client.propose_setup(repo)
    chosen: Json = {
        "setup": proposal["setup"] if setup is None else setup,
        "test": proposal["test"] if test is None else test,
        "run": proposal.get("run") if run is None else run,  # An older server proposes none.
        "include": proposal["include"] if include else [],
    }
    if not any(chosen.values()):
        raise BadInput(
            f"Shepherd found no Python, Node, Rust, Go or Make project at the root of "
            f"{proposal['repoPath']}. Name its commands with --setup and --test."
        )
    say(f"{proposal['repoPath']} ({', '.join(proposal['kinds']) or 'no known kind of project'})")
    say(f"  setup: {chosen['setup'] or 'none'}")
    say(f"  test:  {chosen['test'] or 'none, so work would land untested. Name one with --test.'}")
    if chosen["run"]:
        say(f"  run:   {chosen['run']}")
    if chosen["include"]:
        say(f"  Each workspace, sandboxed or not, gets a copy of: {', '.join(chosen['include'])}")
    if try_first and (yes or _agrees("Run these commands in a scratch workspace?")):
        _report(_follow_trial(client, repo, chosen))
    if not (yes or _agrees("Write this set-up into the repo?")):
        say("Nothing was written.")
    elif files := " ".join(client.write_setup(repo, chosen)):
        say(f"Wrote {files}. The commands apply once committed, so run this at the repo's root:")
        say(f"  git add {files} && git commit {files}")
    else:
        say("The repo's files already have all of that.")


def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        raise BadInput("There is no terminal to ask in. Add --yes to agree to the above.")
    type_ahead.discard()
    return typer.confirm(question, default=True)


def _follow_trial(client: Client, repo: Path, chosen: Json) -> SetupTrial:
    env = shell_environment.for_start(client, repo)
    trial, shown = client.try_setup(repo, chosen | {"env": env}), None
    try:
        while trial["state"] == "running":
            if trial["step"] != shown:
                say(_STEPS[shown := trial["step"]])
            time.sleep(_POLL_S)
            trial = client.setup_trial(repo)
    except KeyboardInterrupt:
        client.cancel_setup_trial(repo)
        raise
    return trial


def _report(trial: SetupTrial) -> None:
    if trial["state"] == "failed":
        say("\n".join(trial["output"].splitlines()[-_SHOWN_LINES:]))
        raise ToolFailed(
            f"{trial['note']} Nothing was written. Name other commands with --setup and --test, "
            "or keep these with --no-try."
        )
    say("The set-up and the tests work." if trial["tried"]["test"] else "The set-up works.")
    if trial["leftovers"]:
        say(
            f"But the commands change {listing(trial['leftovers'])}, which would land with each "
            "agent's work. Add those files to .gitignore, or commit them."
        )


@app.command("repo-config")
def repo_config(
    changes: list[str] | None = typer.Argument(
        None, metavar="[KEY=VALUE]...", help="`KEY=` removes a value."
    ),
    repo: Repo = Path(),
    effective: bool = typer.Option(
        False, "--effective", help="Show every value in effect, as at a terminal."
    ),
    as_json: AsJson = False,
) -> None:
    """Show a repo's settings, or set your own, which win over its .shepherd.toml."""
    client = connect()
    edited: dict[str, object] = {}
    for change in changes or ():
        key, has_value, value = change.partition("=")
        if not has_value:
            raise BadInput(f"`{change}` has no value. Write it like sandbox_profile=standard.")
        key = camel_case(key)
        edited[key] = (value.split(",") if key in _LISTS else value) if value else None
    values = client.update_repo_config(repo, edited) if edited else client.repo_config(repo)
    if effective and as_json:
        say_json(client.effective_repo_config(repo))
    elif effective or (sys.stdout.isatty() and not as_json):
        rows = [
            (row["key"], _SOURCES[row["source"]], _written(row["value"]))
            for row in client.effective_repo_config(repo)
        ]
        say_table(("KEY", "FROM", "VALUE"), rows)
        for warning in client.start_warnings(repo):
            if ".shepherd.toml" in warning:
                say(f"\n{warning}")
    else:
        say_json({key: value for key, value in values.items() if value is not None})
        if not (edited or as_json):
            say_aside("These are your own values. --effective shows all that apply.")


def _written(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
