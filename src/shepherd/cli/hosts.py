"""Commands about the machines that run agents: this one, and the cluster's nodes."""

import asyncio
import json
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json, say_table
from shepherd.domain.errors import BadInput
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
    live: bool = typer.Option(
        False, "--live", help="Also run your claude in this repo, against a scripted model."
    ),
    as_json: AsJson = False,
) -> None:
    """Check that this machine, or each node, has what Shepherd needs. It calls no real model."""
    findings: Iterable[CheckResult]
    if live and host == "nomad":
        raise BadInput("--live checks only this machine. Leave it or --host out.")
    if host == "nomad":
        findings = connect().check_nodes()
    else:
        from shepherd.cli.doctor_checks import check_this_machine

        findings = check_this_machine(Home.find())
    if live:
        from shepherd.cli.live_check import check_live

        findings = chain(findings, check_live(Home.find(), Path.cwd()))
    results = []
    for finding in findings:
        results.append(finding)
        if not as_json:
            where = "{host}: ".format_map(finding) if host == "nomad" else ""
            say(f"{finding['result']:<8} {finding['check']:<9} {where}{finding['detail']}")
    if as_json:
        say_json(results)
    raise typer.Exit(any(finding["result"] == "failed" for finding in results))
