"""Arguments that several commands take."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from shepherd.domain import responses
from shepherd.domain.errors import BadInput
from shepherd.system.typed_text import decode

# Put before an argument that starts with a dash but is text. No real argument can hold it.
TEXT_MARK = "\0"

SessionName = Annotated[
    str, typer.Argument(metavar="SESSION", help="A session's name, or the start of its id.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Words = Annotated[
    list[str] | None, typer.Argument(metavar="[TEXT]", help="The text, or `-` for standard input.")
]
FromFile = Annotated[Path | None, typer.Option("--file", "-f", help="Read the text from a file.")]

# How a session is to run.
Repo = Annotated[Path, typer.Option("--repo", "-r", help="A folder of the repo.")]
Base = Annotated[str | None, typer.Option("--base", "-b", help="The branch to start from.")]
Name = Annotated[str | None, typer.Option("--name", "-n", help="Default: from the prompt.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="As for claude.")]
Effort = Annotated[responses.Effort | None, typer.Option(help="As for claude.")]
PermissionMode = Annotated[responses.PermissionMode | None, typer.Option(help="As for claude.")]
Profile = Annotated[
    responses.SandboxProfile | None,
    typer.Option("--profile", "--sandbox", "-p", help="Default: the repo's, or trusted."),
]
AllowHost = Annotated[list[str] | None, typer.Option(help="A host for an autonomous agent.")]
BuildQueue = Annotated[
    bool | None, typer.Option(help="Change nothing until its steps are approved.")
]
KeepGoing = Annotated[bool | None, typer.Option(help="Tell it to go on while steps are left.")]
Budget = Annotated[float | None, typer.Option(metavar="USD", help="Stop and ask at this cost.")]
Host = Annotated[Literal["local", "nomad"] | None, typer.Option(help="Where it runs.")]
Cpu = Annotated[int | None, typer.Option(metavar="MHZ", help="What it asks of a node.")]
Memory = Annotated[int | None, typer.Option(metavar="MB", help="What it asks of a node.")]
Constraint = Annotated[list[str] | None, typer.Option(help="On its node, as 'meta.gpu = true'.")]
AutoLand = Annotated[
    bool, typer.Option("--auto-land", help="Land the work when it passes the tests.")
]
AutoPr = Annotated[bool, typer.Option("--auto-pr", help="Open a pull request when it finishes.")]
AutoReview = Annotated[bool | None, typer.Option(help="Have its work reviewed when it finishes.")]
ReviewPlans = Annotated[bool | None, typer.Option(help="Have its plans reviewed before you.")]


def unmarked(word: str) -> str:
    return word.removeprefix(TEXT_MARK)


def given_text(words: list[str] | None, file: Path | None) -> str:
    if words and file:
        raise BadInput("There is both a text and --file. Give only one.")
    if file:
        try:
            return decode(file.read_bytes(), str(file))
        except OSError as error:
            raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if words == ["-"]:
        return decode(sys.stdin.buffer.read(), "Standard input")
    return " ".join(map(unmarked, words or ()))
