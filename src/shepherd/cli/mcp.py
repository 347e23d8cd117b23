"""`shepherd mcp`."""

from pathlib import Path

import typer

from shepherd.cli.arguments import Repo
from shepherd.client import Client
from shepherd.domain.errors import BadInput
from shepherd.domain.tokens import SCOPED_PREFIX
from shepherd.home import Home

app = typer.Typer()


@app.command()
def mcp(repo: Repo = Path()) -> None:
    """Serve tasks and a view of the fleet to an MCP client, on standard input and output.

    It acts with the scoped token in SHEPHERD_TOKEN, and never with the operator's.
    """
    token = Home.find().setting("token") or ""
    if not token.startswith(SCOPED_PREFIX):
        raise BadInput(
            "This needs a scoped token in SHEPHERD_TOKEN. Make one with "
            "`shepherd tokens create mcp --scope submit`, and add it to your client's settings."
        )
    from shepherd.cli.mcp_server import build_server

    build_server(Client(token=token), repo.expanduser().absolute()).run()
