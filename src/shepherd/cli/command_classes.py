"""What every command shares: its help, its progress line, and errors that name its flags."""

import re
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from shepherd.cli import help_pages, progress
from shepherd.client import ApiError
from shepherd.client.connection import camel_case
from shepherd.domain.errors import BadInput

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

_INVALID_FIELD = re.compile(r"`(\w+)(?:\[\d+])?`( is not valid: .*)", re.DOTALL)


class Command(TyperCommand):
    def format_help(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write(help_pages.page(self, path_of(ctx)))

    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return help_pages.usage_pieces(self)

    def invoke(self, ctx: "Context") -> Any:
        try:
            with progress.of_command(path_of(ctx)):
                return super().invoke(ctx)
        except ApiError as error:
            options = (p for p in self.params if isinstance(p, TyperOption))
            flags = {camel_case(option.name): option.opts[0] for option in options}
            if (found := _INVALID_FIELD.fullmatch(str(error))) and found[1] in flags:
                raise BadInput(flags[found[1]] + found[2]) from None
            raise


class Group(TyperGroup):
    def format_help(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write(help_pages.page(self, path_of(ctx)))

    def collect_usage_pieces(self, ctx: "Context") -> list[str]:
        return help_pages.usage_pieces(self)

    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        if not args and self.no_args_is_help and not ctx.resilient_parsing:
            typer.echo(ctx.get_help())  # Typer would write it to standard error, past a pager.
            raise typer.Exit(2)
        return super().parse_args(ctx, args)


def apply_to(app: typer.Typer) -> None:
    """Have a module's commands use these classes, without the module having to name them."""
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command


def path_of(ctx: "Context") -> str:
    """Return a command's name without `shepherd`, such as `pr open`."""
    return f"{path_of(ctx.parent)} {ctx.info_name}".lstrip() if ctx.parent else ""
