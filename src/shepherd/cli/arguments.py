"""Arguments that several commands take."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from shepherd.domain.errors import BadInput, NotFound
from shepherd.system.typed_text import decode

# Put before an argument that starts with a dash but is text. No real argument can hold it.
TEXT_MARK = "\0"

SessionName = Annotated[
    str,
    typer.Argument(metavar="SESSION", help="A session's name or label, or the start of its id."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Words = Annotated[
    list[str] | None, typer.Argument(metavar="[TEXT]", help="The text, or `-` for standard input.")
]
FromFile = Annotated[Path | None, typer.Option("--file", "-f", help="Read the text from a file.")]
CommandWords = Annotated[
    list[str], typer.Argument(help="A program and its arguments, or one quoted shell command.")
]
Repo = Annotated[Path, typer.Option("--repo", "-r", help="A folder of the repo.")]


def unmarked(word: str) -> str:
    return word.removeprefix(TEXT_MARK)


def as_script(command: list[str]) -> str:
    words = command[1:] if command[0] == "--" else command
    if not words:
        raise BadInput("There is no command. Write it after the session's name.")
    if words[0].startswith("-"):
        raise BadInput(f"`{words[0]}` is not a command. Put Shepherd's flags before the session.")
    return words[0] if len(words) == 1 else shlex.join(words)


def given_text(words: list[str] | None, file: Path | None, *, may_be_empty: bool = False) -> str:
    if words and file:
        raise BadInput("There is both a text and --file. Give only one.")
    if file:
        try:
            text = decode(file.read_bytes(), str(file))
        except OSError as error:
            raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
        if not (text.strip() or may_be_empty):
            raise BadInput(f"{file} is empty. Check the path, and that you have saved the file.")
        return text
    if words == ["-"]:
        return decode(sys.stdin.buffer.read(), "Standard input")
    return " ".join(map(unmarked, words or ()))


def id_starting_with(start: str, ids: Iterable[str], noun: str, command: str = "") -> str:
    fitting = [each for each in ids if start and each.startswith(start)]
    if len(fitting) != 1:
        raise NotFound(
            f"`{start}` starts the ids of {len(fitting)} {noun}s. "
            f"See `shepherd {command or noun + 's'}`."
        )
    return fitting[0]
