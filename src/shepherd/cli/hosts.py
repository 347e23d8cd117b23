"""Commands for the cluster."""

import json
import os
from typing import Annotated, Literal

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say_json, say_table

app = typer.Typer()


@app.command()
def hosts(as_json: AsJson = False) -> None:
    """List this machine and the cluster's nodes, with the agents on each."""
    found = connect().hosts()
    if as_json:
        say_json(found)
        return
    rows = [
        (host["name"], host["kind"], str(host["sessions"]), host["note"] or ("ready", "green"))
        for host in found
    ]
    say_table(("HOST", "KIND", "AGENTS", "STATE"), rows)


@app.command(hidden=True)
def node(job: Annotated[Literal["run", "fetch", "check"], typer.Argument()]) -> None:
    """What Nomad runs on a node."""
    if job == "check":
        import asyncio

        from shepherd.node.check import findings

        print(json.dumps(asyncio.run(findings(os.environ))))
    else:
        from shepherd.node.job import main

        main(only_fetches=job == "fetch")
