"""Builds the Typer app from the command modules."""

import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import typer
from typer.main import get_command, get_command_name

from shepherd.cli import command_classes
from shepherd.cli.arguments import TEXT_MARK

# Each has an `app`. `help_topics` says where the help lists their commands.
_MODULES = (
    "sessions",
    "messages",
    "listing",
    "status",
    "showing",
    "search",
    "answering",
    "rules",
    "reviewing",
    "landing",
    "verifying",
    "attempts",
    "bisecting",
    "checkpoints",
    "planning",
    "backlog",
    "schedules",
    "pull_requests",
    "intake",
    "mcp",
    "terminals",
    "workspaces",
    "previews",
    "devices",
    "tokens",
    "repo_setup",
    "serving",
    "service",
    "maintenance",
    "hosts",
    "agents",
)
_TAKE_TEXT = (
    "new",
    "fork",
    "send",
    "broadcast",
    "answer",
    "backlog",
    "comment",
    "land",
    "search",
    "schedule",
)


def run(args: list[str]) -> None:
    if args[:1] == ["help"]:
        args = [*args[1:], "--help"]
    if any(arg in _TAKE_TEXT for arg in args[:3]):
        # "- fix the list" is a prompt: no option has a space in its name.
        args = [TEXT_MARK + arg if re.match(r"-[^=\s]*\s", arg) else arg for arg in args]
    command = get_command(build_app(args[0] if args else None))
    if os.environ.get("_SHEPHERD_COMPLETE"):  # The shell's script sets this when Tab is pressed.
        from shepherd.cli import completion

        completion.add_to(command)
    command(args, prog_name="shepherd")


def build_app(wanted: str | None = None) -> typer.Typer:
    """Return the app. Given a command name, import modules only until that one is found."""
    app = typer.Typer(
        help="Run many coding agents at once, and see which one needs you. "
        "Try `shepherd demo` first.",
        cls=command_classes.Group,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_options)
    its_group = next((group for group in _groups() if wanted in _names(group)), None)
    for group in [its_group] if its_group else _groups():
        command_classes.apply_to(group)
        app.add_typer(group)
    return app


def _groups() -> Iterator[typer.Typer]:
    return (import_module(f"shepherd.cli.{name}").app for name in _MODULES)


def _names(group: typer.Typer) -> list[str]:
    if isinstance(group.info.name, str):
        return [group.info.name]
    commands = group.registered_commands
    return [c.name or get_command_name(c.callback.__name__) for c in commands if c.callback]


def _print_version(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:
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
