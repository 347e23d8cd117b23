"""`shepherd tokens`."""

import re
from pathlib import Path

import typer

from shepherd.cli.arguments import AsJson, id_starting_with
from shepherd.cli.connection import connect
from shepherd.cli.output import age, say, say_aside, say_json, say_table
from shepherd.domain.errors import BadInput
from shepherd.domain.token_responses import ScopedToken, TokenScope
from shepherd.system.clock import now_ms

app = typer.Typer(name="tokens")

_UNIT_S = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


@app.callback(invoke_without_command=True)
def tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """Make and revoke limited tokens for scripts, widgets and MCP clients."""
    if context.invoked_subcommand is None:
        ls(as_json)


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the tokens."""
    found = connect().tokens()
    if as_json:
        say_json(found)
    elif found:
        say_table(("ID", "NAME", "SCOPE", "EXPIRES", "USED", "REPOS"), [*map(_row, found)])
    else:
        say("There are no scoped tokens. Make one with `shepherd tokens create NAME`.")


@app.command()
def create(
    name: str = typer.Argument(help="What it is for."),
    scope: TokenScope = typer.Option("read", help="`submit` also starts and messages agents."),
    repo: list[Path] | None = typer.Option(
        None, "--repo", "-r", help="A repo to limit it to. Default: every repo."
    ),
    expires: str | None = typer.Option(
        None, metavar="TIME", help="How long it lasts, such as 12h or 30d. Default: for ever."
    ),
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    expires_at = None if expires is None else now_ms() + _seconds(expires) * 1000
    made = connect().create_token(name, scope, repo_paths=repo or None, expires_at=expires_at)
    if as_json:
        say_json(made)
        return
    say(made["token"])
    say_aside("It is shown only this once. Use it as SHEPHERD_TOKEN, or as a bearer token.")


@app.command()
def revoke(token: str = typer.Argument(help="A token's name, or the start of its id.")) -> None:
    """End a token, and close its sockets."""
    client = connect()
    names = {each["id"]: each["name"] for each in client.tokens()}
    named = [token_id for token_id, name in names.items() if name == token]
    token_id = named[0] if named else id_starting_with(token, names, "token")
    client.revoke_token(token_id)
    say(f"Revoked {names[token_id]}.")


def _seconds(duration: str) -> int:
    if found := re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhdw])", duration.strip().lower()):
        return int(found[1]) * _UNIT_S[found[2]]
    raise BadInput(f"`{duration}` is not a length of time. Write it like 90m, 12h, 30d or 4w.")


def _row(token: ScopedToken) -> tuple[str, ...]:
    now, end, used = now_ms(), token["expiresAt"], token["lastUsedAt"]
    return (
        token["id"][:8],
        token["name"],
        token["scope"],
        "never" if end is None else f"in {age(now, end)}" if end > now else "expired",
        f"{age(used)} ago" if used else "never",
        ", ".join(token["repoPaths"] or ["all"]),
    )
