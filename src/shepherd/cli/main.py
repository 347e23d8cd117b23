"""The entry point. Commands import what they need when they run, so that each starts fast."""

import io
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli import (
    answering,
    backlog,
    devices,
    diagnosis,
    looking,
    planning,
    serving,
    steering,
    terminals,
)
from shepherd.cli.arguments import TEXT_MARK
from shepherd.domain.errors import ShepherdError
from shepherd.domain.text import visible

app = typer.Typer(
    help="Run many Claude Code agents at once, and see which one needs you. "
    "Try `shepherd demo` first.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    steering,
    looking,
    answering,
    planning,
    backlog,
    terminals,
    devices,
    serving,
    diagnosis,
):
    app.add_typer(group.app)

_TAKE_TEXT = ("new", "send", "broadcast", "answer", "backlog")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("shepherd-agents"))
        raise typer.Exit


@app.callback()
def options(
    home: Annotated[Path | None, typer.Option(help="The state folder, as SHEPHERD_HOME.")] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    if home:
        os.environ["SHEPHERD_HOME"] = str(home.expanduser().absolute())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may not have every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    args = sys.argv[1:]
    if any(arg in _TAKE_TEXT for arg in args[:3]):
        # "- fix the list" is a prompt: no option has a space in its name.
        args = [TEXT_MARK + arg if re.match(r"-[^=\s]*\s", arg) else arg for arg in args]
    try:
        app(args, prog_name="shepherd")
    except ShepherdError as error:
        sys.exit(f"shepherd: {visible(str(error))}")
