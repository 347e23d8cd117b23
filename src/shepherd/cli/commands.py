"""Builds the Typer app from the command modules."""

import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import typer
from typer.main import get_command_name

from shepherd.cli.arguments import TEXT_MARK

# Each has an `app`. The help lists their commands in this order.
_MODULES = (
    "sessions",
    "messages",
    "status",
    "answering",
    "reviewing",
    "landing",
    "planning",
    "backlog",
    "pull_requests",
    "intake",
    "terminals",
    "devices",
    "repo_setup",
    "serving",
    "service",
    "maintenance",
    "hosts",
)
_TAKE_TEXT = ("new", "send", "broadcast", "answer", "backlog", "comment", "land")


def run(args: list[str]) -> None:
    if any(arg in _TAKE_TEXT for arg in args[:3]):
        # "- fix the list" is a prompt: no option has a space in its name.
        args = [TEXT_MARK + arg if re.match(r"-[^=\s]*\s", arg) else arg for arg in args]
    build_app(args[0] if args else None)(args, prog_name="shepherd")


def build_app(wanted: str | None = None) -> typer.Typer:
    """Return the app. Given a command name, import modules only until that one is found."""
    app = typer.Typer(
        help="Run many Claude Code agents at once, and see which one needs you. "
        "Try `shepherd demo` first.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    its_group = next((group for group in _groups() if wanted in _names(group)), None)
    for group in [its_group] if its_group else _groups():
        app.add_typer(group)
    return app


def _groups() -> Iterator[typer.Typer]:
    return (import_module(f"shepherd.cli.{name}").app for name in _MODULES)


def _names(group: typer.Typer) -> list[str]:
    if isinstance(group.info.name, str):
        return [group.info.name]
    commands = group.registered_commands
    return [c.name or get_command_name(c.callback.__name__) for c in commands if c.callback]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("shepherd-agents"))
        raise typer.Exit


def _options(
    home: Path | None = typer.Option(None, help="The state folder, as SHEPHERD_HOME."),
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    if home:
        os.environ["SHEPHERD_HOME"] = str(home.expanduser().absolute())
