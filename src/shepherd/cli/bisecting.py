"""`shepherd bisect`."""

import sys
from contextlib import suppress

import typer

from shepherd.cli import shell_environment
from shepherd.cli.arguments import AsJson, CommandWords, SessionName, as_script
from shepherd.cli.connection import connect_to_session
from shepherd.cli.output import quoted, say, say_aside, say_json
from shepherd.cli.verifying import say_runs
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.bisection_responses import Bisection

app = typer.Typer()

_SHOWN_LINES = 20


@app.command(context_settings={"ignore_unknown_options": True})
def bisect(session: SessionName, command: CommandWords, as_json: AsJson = False) -> None:
    """Find the turn that made a command fail. Put `--` before the command.

    It runs on the session's checkpoints, in scratch checkouts. Exit code 125 skips one.
    """
    script, (client, found) = as_script(command), connect_to_session(session)
    shell_environment.renew(client, found)
    try:
        result = _follow(client, found["id"], script, quiet=as_json)
    except KeyboardInterrupt:
        client.cancel_bisection(found["id"])
        raise
    say_json(result) if as_json else _say_result(client, found, result)
    sys.exit(result["state"] != "found")


def _follow(client: Client, session_id: str, script: str, *, quiet: bool) -> Bisection:
    with client.events() as stream:
        result, said = client.bisect(session_id, script), ""
        while result["state"] == "running":
            with suppress(TimeoutError):  # A server that has restarted sends no frame about it.
                while stream.next(2)["event"] != "bisection:update":
                    pass
            result = client.bisection(session_id)
            if result["state"] == "running" and not quiet and said != result["summary"]:
                say_aside(said := result["summary"])
    return result


def _say_result(client: Client, session: responses.Session, result: Bisection) -> None:
    if runs := result["runs"]:
        say_runs([(run["label"].capitalize(), run) for run in runs])
    if failed := [run for run in runs if run["outcome"] != "passed"]:
        lines = client.test_run(failed[-1]["id"])["output"].splitlines()[-_SHOWN_LINES:]
        say(
            "\n".join([f"\nThe output at {failed[-1]['label']} ends with:", *lines])
            if lines
            else ""
        )
    say(f"\n{result['summary']}")
    if good := result["lastGood"]:
        name = quoted(session["name"])
        say(f"To go back to the last pass:  shepherd rewind {name} {good}")
        say(f"To try again from there:      shepherd fork {name} --checkpoint {good}")
