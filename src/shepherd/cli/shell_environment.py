"""Hands this shell's environment variables to the server, for the sessions of its own project."""

import os
from pathlib import Path

from shepherd.cli.output import say_aside
from shepherd.client import ApiError, Client
from shepherd.client.connection import absolute_path
from shepherd.domain import responses
from shepherd.system import variables


def for_start(client: Client, repo: Path) -> dict[str, str] | None:
    """Return the variables for a new session in the repo, or None if the server's own apply."""
    if not client.is_local:
        return None
    project = variables.project_of(os.environ)
    if project and not Path(absolute_path(repo)).expanduser().resolve().is_relative_to(project):
        say_aside(f"This shell is in another repo, so its variables stay out of {repo}.")
        return None
    return dict(os.environ)


def renew(client: Client, session: responses.Session) -> None:
    """Add this shell's variables to the session's, if the shell is in the session's repo."""
    project = variables.project_of(os.environ)
    if not (client.is_local and project) or str(project) != session["repoPath"]:
        return
    try:
        client.set_environment(session["id"], os.environ, merge=True)
    except ApiError as error:
        if error.status not in (404, 405):  # A server from before an upgrade lacks the route.
            raise
