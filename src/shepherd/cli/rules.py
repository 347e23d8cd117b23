"""`shepherd rules`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli.arguments import AsJson, id_starting_with
from shepherd.cli.connection import connect
from shepherd.cli.output import age, say, say_json, say_table
from shepherd.client import Client
from shepherd.domain.errors import BadInput
from shepherd.domain.responses import Decision
from shepherd.domain.rule_responses import Rule
from shepherd.domain.text import counted

app = typer.Typer(name="rules")

Patterns = Annotated[
    list[str], typer.Argument(metavar="PATTERN...", help="Such as 'Bash(pytest *)', in quotes.")
]
InRepo = Annotated[
    Path | None, typer.Option("--repo", "-r", help="A folder of the repo. Default: this folder.")
]
ForSession = Annotated[str | None, typer.Option("--session", help="Only for this session.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="For every repo.")]


@app.callback(invoke_without_command=True)
def rules(context: typer.Context, as_json: AsJson = False) -> None:
    """Have permission requests answered by rules."""
    if context.invoked_subcommand is None:
        ls(as_json)


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the rules, and how often each has answered."""
    client = connect()
    found = client.rules()
    if as_json:
        say_json(found)
        return
    if not found:
        say("There are no rules. Add one with `shepherd rules allow 'Bash(pytest *)'`.")
    else:
        places = _places(client, found)
        rows = [
            ((r["id"][:8], "dim"), r["decision"], r["pattern"], _uses(r), places[r["id"]])
            for r in found
        ]
        say_table(("ID", "DECISION", "PATTERN", "USED", "FOR"), rows)
    if count := len(client.rule_suggestions()):
        say(f"\n`shepherd rules suggest` has {counted(count, 'suggestion')} from your answers.")


@app.command()
def allow(
    pattern: Patterns,
    repo: InRepo = None,
    session: ForSession = None,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """Allow what matches, now and from now on. By default, in this repo."""
    _add("allow", pattern, repo, session, everywhere=everywhere, as_json=as_json)


@app.command()
def deny(
    pattern: Patterns,
    repo: InRepo = None,
    session: ForSession = None,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """Deny what matches, even if another rule allows it."""
    _add("deny", pattern, repo, session, everywhere=everywhere, as_json=as_json)


@app.command()
def remove(
    rule: list[str] = typer.Argument(metavar="RULE...", help="The start of each rule's id."),
) -> None:
    """Remove rules."""
    client = connect()
    known = {each["id"]: each for each in client.rules()}
    for rule_id in dict.fromkeys([id_starting_with(start, known, "rule") for start in rule]):
        client.remove_rule(rule_id)
        say(f"Removed: {known[rule_id]['decision']} {known[rule_id]['pattern']}")


@app.command()
def suggest(as_json: AsJson = False) -> None:
    """Suggest rules from your recent answers."""
    found = connect().rule_suggestions()
    if as_json:
        say_json(found)
        return
    if not found:
        say("There is nothing to suggest. That takes three similar requests which you allowed.")
    for each in found:
        where = ["--repo", each["repoPath"]] if each["repoPath"] else ["--everywhere"]
        say(f"{', '.join(each['patterns'])}\n  {each['summary']}")
        say(f"  {shlex.join(['shepherd', 'rules', 'allow', *each['patterns'], *where])}")


def _add(
    decision: Decision,
    patterns: list[str],
    repo: Path | None,
    session: str | None,
    *,
    everywhere: bool,
    as_json: bool,
) -> None:
    from shepherd.domain import rule_patterns

    if (repo is not None) + (session is not None) + everywhere > 1:
        raise BadInput("Give only one of --repo, --session and --everywhere.")
    for pattern in patterns:  # So that a bad one adds none.
        rule_patterns.parse(pattern)
    client = connect()
    session_id = None if session is None else client.find(session)["id"]
    repo_path = None if everywhere or session_id else repo or Path()
    added = [
        client.add_rule(decision, pattern, repo_path=repo_path, session_id=session_id)
        for pattern in patterns
    ]
    if as_json:
        say_json(added)
        return
    for rule, place in zip(added, _places(client, added).values(), strict=False):
        say(f"Shepherd will {decision} {rule['pattern']} for {place}.")
    if decision == "deny":
        say("That covers only what an agent asks about. It reads most files without asking.")
    if answered := sum(rule["answered"] for rule in added):
        say(f"That has answered {counted(answered, 'open request')}.")


def _places(client: Client, found: Sequence[Rule]) -> dict[str, str]:
    sessions = client.sessions(archived=True) if any(r["sessionId"] for r in found) else []
    names = {session["id"]: f"the session {session['name']}" for session in sessions}
    return {r["id"]: r["repoPath"] or names.get(r["sessionId"] or "", "every repo") for r in found}


def _uses(rule: Rule) -> str:
    last = rule["lastUsedAt"]
    return f"{rule['uses']}, last {age(last)} ago" if last else "never"
