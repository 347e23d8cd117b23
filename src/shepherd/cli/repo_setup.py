"""Commands that set a repo up for Shepherd."""

from pathlib import Path

import typer

from shepherd.cli.arguments import Repo
from shepherd.cli.connection import connect
from shepherd.cli.output import say_json
from shepherd.client.connection import camel_case
from shepherd.domain.errors import BadInput

app = typer.Typer()

_LISTS = ("allowedHosts", "intakeAuthors")


@app.command("repo-config")
def repo_config(
    changes: list[str] | None = typer.Argument(
        None, metavar="[KEY=VALUE]...", help="`KEY=` removes a value."
    ),
    repo: Repo = Path(),
) -> None:
    """Show or set your own defaults for a repo, which win over its .shepherd.toml."""
    client = connect()
    edited: dict[str, object] = {}
    for change in changes or ():
        key, has_value, value = change.partition("=")
        if not has_value:
            raise BadInput(f"`{change}` has no value. Write it like sandbox_profile=standard.")
        key = camel_case(key)
        edited[key] = (value.split(",") if key in _LISTS else value) if value else None
    values = client.update_repo_config(repo, edited) if edited else client.repo_config(repo)
    say_json({key: value for key, value in values.items() if value is not None})
