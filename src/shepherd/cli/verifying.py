"""`shepherd verify`, and how other commands show the evidence about finished work."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial

import typer

from shepherd.cli import answering, shell_environment
from shepherd.cli.arguments import AsJson, SessionName
from shepherd.cli.connection import connect_to_session
from shepherd.cli.messages import say_outcome
from shepherd.cli.output import quoted, say, say_aside, say_json, say_table
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.text import listing
from shepherd.domain.verification_responses import Run, Verification
from shepherd.domain.verifications import OUTCOME_LABELS, WHY_OUTDATED, marked_files

app = typer.Typer()


@app.command()
def verify(
    session: SessionName,
    fresh: bool = typer.Option(False, "--fresh", help="Reuse no earlier run of the tests."),
    wait: bool = typer.Option(True, help="Follow it until it has a verdict."),
    output: bool = typer.Option(False, "--output", help="Print the last verdict's test output."),
    send: bool = typer.Option(False, "--send", help="Give the last verdict to the agent."),
    cancel: bool = typer.Option(False, "--cancel", help="Stop the one that is running."),
    as_json: AsJson = False,
) -> None:
    """Run the tests with and without the change, to see what they prove. Exits 1 unless proven."""
    if fresh + output + send + cancel > 1:
        raise BadInput("Give only one of --fresh, --output, --send and --cancel.")
    client, found = connect_to_session(session)
    if send:
        say_outcome(client, found, client.send_verdict(found["id"]), "the verdict")
    elif cancel:
        cancelled = client.cancel_verification(found["id"])
        say_json(cancelled) if as_json else say("Cancelled.")
    elif output:
        _say_output(client, found, as_json=as_json)
    else:
        shell_environment.renew(client, found)
        verification = _follow(client, found, fresh=fresh, wait=wait, as_json=as_json)
        say_json(verification) if as_json else _say_verification(verification, found["name"])
        sys.exit(wait and verification["verdict"] != "proven")


def _follow(
    client: Client, session: responses.Session, *, fresh: bool, wait: bool, as_json: bool
) -> Verification:
    consent_requests = partial(answering.requests_on, client, session["id"], "verification")
    with client.events() as stream:
        verification, said = client.verify(session["id"], fresh=fresh), ""
        while wait and (state := verification["state"]) in ("queued", "running", "waiting"):
            if state == "waiting" and (asked := consent_requests()):
                if not as_json:
                    answering.offer(client, asked)
                if consent_requests():
                    break
            elif state == "running" and not as_json and said != verification["summary"]:
                say_aside(said := verification["summary"])
            stream.next_about(session["id"], None)
            verification = client.session(session["id"])["verification"] or verification
    return verification


def _say_verification(verification: Verification, name: str) -> None:
    if verification["runs"]:
        say_runs([(run["title"], run) for run in verification["runs"]])
        say("")
    say("\n".join(_verdict_lines(verification)))
    command = f"shepherd verify {quoted(name)}"
    if verification["verdict"] not in (None, "proven"):
        say(f"`{command} --output` prints each run, and `{command} --send` tells the agent.")


def _say_output(client: Client, session: responses.Session, *, as_json: bool) -> None:
    if not (verification := session["verification"]):
        raise WrongState(f"{session['name']} has no verdict. Run this without --output.")
    runs = [(run["title"], client.test_run(run["id"])) for run in verification["runs"]]
    if as_json:
        say_json([run for _, run in runs])
        return
    for title, run in runs:
        say(f"--- {title}: {OUTCOME_LABELS[run['outcome']]} ---\n{run['output'].rstrip()}\n")
    say("\n".join(_verdict_lines(verification)))


def say_runs(runs: Sequence[tuple[str, Run]]) -> None:
    titles = [title for title, _ in runs]
    rows = [
        (
            f"{title}, again" if title in titles[:number] else title,
            (OUTCOME_LABELS[run["outcome"]], "green" if run["outcome"] == "passed" else "red"),
            "reused" if run["reused"] else f"{run['durationMs'] / 1000:.1f} s",
        )
        for number, (title, run) in enumerate(runs)
    ]
    say_table(("RUN", "RESULT", "TOOK"), rows)


def _verdict_lines(verification: Verification) -> Iterator[str]:
    yield verification["summary"]
    if verification["files"]:
        yield f"Test files: {listing(verification['files'], 20)}"
    if verification["verdict"] and (outdated_by := verification["outdatedBy"]):
        yield f"{WHY_OUTDATED[outdated_by]}, so this verdict no longer counts."


def evidence_lines(session: responses.Session) -> list[str]:
    """An older server sends neither of the two fields."""
    verification, summary = session.get("verification"), session.get("changeSummary")
    lines = list(_verdict_lines(verification)) if verification and session["changedFiles"] else []
    marks = marked_files(summary) if summary else []
    return [*lines, *(f"{heading}: {listing(files, 20)}" for heading, files in marks)]
