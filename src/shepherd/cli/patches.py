"""Fetches and prints patches as git writes them."""

import os
import sys
from typing import TypedDict

import typer

from shepherd.cli.terminal_client import TerminalClient
from shepherd.client.connection import segment, session_path
from shepherd.domain import shipping_responses
from shepherd.domain.text import visible

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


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
