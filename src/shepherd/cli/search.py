"""`shepherd search`."""

import os
import re
from functools import partial
from pathlib import PurePath
from typing import Annotated

import typer

from shepherd.cli.arguments import AsJson, unmarked
from shepherd.cli.connection import connect
from shepherd.cli.output import Row, age, say, say_aside, say_json, say_table
from shepherd.cli.session_filter import repo_paths
from shepherd.client.connection import absolute_path
from shepherd.domain.errors import BadInput
from shepherd.domain.search_responses import HitKind, SearchHit
from shepherd.domain.text import counted, one_line

app = typer.Typer()


@app.command()
def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORDS]", help="Each must be in the text.")
    ] = None,
    file: str | None = typer.Option(
        None, "--file", "-f", metavar="PATH", help="Only agents that changed this file or folder."
    ),
    kind: HitKind | None = typer.Option(None, help="Only this kind of text."),
    repo: str | None = typer.Option(None, "--repo", "-r", help="A repo's name or folder."),
    limit: int = typer.Option(20, help="The most hits to list."),
    as_json: AsJson = False,
) -> None:
    """Search prompts, answers, commands and changed files, archived sessions included."""
    client, query = connect(), " ".join(map(unmarked, words or ()))
    status = client.search_status()
    repo_path, *others = repo_paths(client, repo) if repo else [None]
    if others:
        raise BadInput(f"Several repos are named {repo}. Give the folder of one.")
    find = partial(client.search, query, kind=kind, repo_path=repo_path, limit=limit)
    hits = find(file=file and absolute_path(file))
    if file and not hits and _may_start_at_repo_root(file):
        hits = find(file=file)
    if file and not hits and re.search(r"[*?]", file) and not os.path.lexists(file):
        raise BadInput("--file takes a file or a folder, but no pattern. Try --kind file WORD.")
    if as_json:
        say_json(hits)
    elif hits:
        say_table(("SESSION", "REPO", "AGE", "KIND", "TEXT"), [*map(_row, hits)])
    else:
        say("Nothing matches." if query else f"No agent has changed {file}.")
    if len(hits) == limit and not as_json:
        say_aside(f"Only the first {limit} are listed. Raise --limit for more.")
    if not status["complete"]:
        left = counted(status["sessionsLeft"], "session")
        say_aside(f"Hits may be missing, because Shepherd is still indexing {left}.")


def _may_start_at_repo_root(file: str) -> bool:
    return not (re.match(r"[/~]|\.\.?(/|$)", file) or os.path.lexists(file))


def _row(hit: SearchHit) -> Row:
    name = hit["sessionName"]
    return (
        (f"{name} (archived)", "dim") if hit["archived"] else (name, "bold"),
        one_line(PurePath(hit["repoPath"] or "-").name, 24),
        age(hit["at"]),
        hit["kind"],
        hit["snippet"],
    )
