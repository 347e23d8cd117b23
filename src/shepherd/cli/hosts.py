"""Commands about the machines that run agents: this one, and the cluster's nodes."""

import asyncio
import json
import os
from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json, say_table
from shepherd.domain.responses import CheckResult
from shepherd.home import Home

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
        from shepherd.node.check import findings

        print(json.dumps(asyncio.run(findings(os.environ))))
    else:
        from shepherd.node.job import main

        main(only_fetches=job == "fetch")


@app.command()
def doctor(
    host: Literal["local", "nomad"] = typer.Option(
        "local", help="With nomad, the server checks each node."
    ),
    as_json: AsJson = False,
) -> None:
    """Check that this machine, or each node, has what Shepherd needs. It calls no model."""
    findings: Sequence[CheckResult]
    if host == "nomad":
        findings = connect().check_nodes()
    else:
        from shepherd.cli.doctor_checks import check_this_machine

        findings = check_this_machine(Home.find())
    if as_json:
        say_json(findings)
    else:
        for finding in findings:
            where = "{host}: ".format_map(finding) if host == "nomad" else ""
            say(f"{finding['result']:<8} {finding['check']:<9} {where}{finding['detail']}")
    raise typer.Exit(any(finding["result"] == "failed" for finding in findings))
