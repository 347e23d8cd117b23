"""Fetches and prints patches as git writes them."""

import os
import sys
from typing import TypedDict

import typer

from shepherd.cli.output import say
from shepherd.cli.terminal_client import TerminalClient
from shepherd.client.connection import segment, session_path
from shepherd.domain import shipping_responses
from shepherd.domain.text import visible

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

_SIGNS = {"added": "A", "modified": "M", "deleted": "D", "renamed": "R"}


class FileCount(TypedDict):
    path: str  # `old => new` for a rename.
    additions: int
    deletions: int
    binary: bool


def of_diff(
    client: TerminalClient, session_id: str, diff: shipping_responses.Diff, path: str | None
) -> bytes:
    route = session_path(session_id, "/patch")
    return client.download(route, base=diff["base"], head=diff["head"], file=path)


def of_landing(client: TerminalClient, landing_id: str, path: str | None) -> bytes:
    return client.download(f"/api/landings/{segment(landing_id)}/patch", file=path)


def landed_files(client: TerminalClient, landing_id: str) -> list[FileCount]:
    counts = client.download(f"/api/landings/{segment(landing_id)}/patch", numstat="true")
    rows = (line.decode(errors="backslashreplace").split("\t", 2) for line in counts.splitlines())
    return [
        {
            "path": path,
            "additions": int(added.replace("-", "0")),
            "deletions": int(deleted.replace("-", "0")),
            "binary": added == "-",
        }
        for added, deleted, path in rows
    ]


def size_of(file: FileCount | shipping_responses.FileDiff) -> str:
    return "binary" if file["binary"] else f"+{file['additions']} -{file['deletions']}"


def write(patch: bytes) -> None:
    """Write a patch byte for byte to a pipe or file, and as coloured text to a terminal."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
        return
    text = visible(patch.replace(b"\r\n", b"\n").decode(errors="backslashreplace"))
    colours = {} if os.environ.get("NO_COLOR") else _COLOURS
    in_binary = False
    for line in text.removesuffix("\n").split("\n"):
        in_binary = in_binary and not line.startswith("diff --git ")
        if not in_binary:
            typer.secho(line, fg=colours.get(line[:1]))
        in_binary = in_binary or line == "GIT binary patch"


def say_files(files: list[shipping_responses.FileDiff], *, with_hunks: bool) -> None:
    for file in files:
        name = f"{file['oldPath']} → {file['path']}" if file["oldPath"] else file["path"]
        size = size_of(file)
        modes = file["oldMode"] and file["newMode"] and file["oldMode"] != file["newMode"]
        remarks = [size, *([f"mode {file['oldMode']} → {file['newMode']}"] if modes else [])]
        remarks += ["too large to show: name the file to see it"] if file["truncated"] else []
        title = f"{_SIGNS[file['status']]} {name} ({', '.join(remarks)})".replace("\n", "\\n")
        typer.secho(visible(title), bold=with_hunks)
        if with_hunks:
            _say_hunks(file["patch"], file["path"])


def _say_hunks(patch: str, path: str) -> None:
    if not (patch := visible(patch.replace("\r\n", "\n"))):
        say("")
        return
    from rich.console import Console
    from rich.syntax import Syntax
    from rich.text import Text

    lines = patch.removesuffix("\n").split("\n")
    code = "\n".join("" if line[:1] in "@\\" else line[1:] for line in lines)
    syntax = Syntax("", Syntax.guess_lexer(path), theme="ansi_dark")
    coloured = syntax.highlight(code).split("\n", allow_blank=True)
    out = Text()
    for line, body in zip(lines, coloured, strict=False):
        if line[:1] in "@\\":
            out.append(f"{line}\n", "cyan")
        else:
            mark = {"+": "black on green", "-": "white on red"}.get(line[0], "")
            out.append(line[0], mark).append_text(body).append("\n")
    Console().print(out, soft_wrap=True)
