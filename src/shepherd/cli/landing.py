"""Commands for the merge queue."""

import sys
from typing import Annotated

import typer

from shepherd.cli import answering
from shepherd.cli.arguments import AsJson, SessionName, unmarked
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import age, quoted, say, say_json, say_table
from shepherd.client import ApiError, Client
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import WrongState
from shepherd.domain.send_backs import MAX_ROUNDS

app = typer.Typer()

_SHOWN_LINES = 30
_STYLES = {"landed": "green", "waiting": "yellow", "conflict": "red", "failed": "red"}

FromBranch = Annotated[
    str | None,
    typer.Option(
        metavar="BRANCH",
        help="Confirm that the work is taken from this branch, if the agent has left its own. "
        "Name a detached HEAD as HEAD.",
    ),
]


@app.command()
def land(
    session: SessionName,
    merge: bool | None = typer.Option(
        None, "--merge/--squash", help="Default: the repo's, or squash."
    ),
    message: str | None = typer.Option(None, "--message", "-m", help="The commit's."),
    latest: bool = typer.Option(
        False, "--latest", help="Land it even if it changed after your last look."
    ),
    send_back: bool = typer.Option(True, help="Have the agent fix what stops it."),
    from_branch: FromBranch = None,
    wait: bool = typer.Option(True, help="Follow it until it lands or stops."),
    cancel: bool = typer.Option(False, "--cancel", help="Take it out of the queue."),
    as_json: AsJson = False,
) -> None:
    """Merge the work onto its base, test the result, and only then move the branch."""
    client, found = connect_to_session(session)
    if cancel:
        client.cancel_landing(_last_landing(client, found)["id"])
        say("Cancelled.")
        return
    with client.events() as stream:
        try:
            landing = client.land(
                found["id"],
                head=None if latest else found["seen"],
                method=None if merge is None else "merge" if merge else "squash",
                message=message and unmarked(message),
                send_back=send_back,
                from_branch=from_branch,
            )
        except ApiError as error:
            if "is no longer" not in str(error):
                raise
            raise WrongState(
                f"The work has changed since your last look. See `shepherd diff "
                f"{quoted(found['name'])} --new`, or add --latest."
            ) from None
        said = ""
        while True:
            if not as_json and said != (said := _describe(landing)):
                say(said)
            if not wait or not _can_proceed(client, landing, ask=not as_json):
                break
            while (frame := stream.next(None))["event"] != "landing:update":
                pass
            landing = frame["data"] if frame["data"]["id"] == landing["id"] else landing
    if as_json:
        say_json(landing)
    elif landing["state"] == "failed" and (output := client.landing(landing["id"])["output"]):
        say("\n".join(output.splitlines()[-_SHOWN_LINES:]))
    if not as_json and (next_steps := _next_steps(client, landing, quoted(found["name"]))):
        say(next_steps)
    sys.exit(wait and landing["state"] != "landed")


@app.command()
def landings(
    session: str | None = typer.Argument(
        None, metavar="[SESSION]", help="Show its last, with the test output."
    ),
    as_json: AsJson = False,
) -> None:
    """List the merge queue, and what has gone through it."""
    client = connect()
    if session:
        whole = client.landing(_last_landing(client, client.find(session))["id"])
        say_json(whole) if as_json else say(f"{whole['output']}\n{_describe(whole)}".lstrip())
    elif as_json:
        say_json(client.landings())
    else:
        listed = client.landings()
        names = {s["id"]: s["name"] for s in client.sessions(archived=True)}
        rows = [
            (
                (names.get(each["sessionId"], ""), "bold"),
                (each["state"], _STYLES.get(each["state"], "")),
                age(each["updatedAt"]),
                _describe(each),
            )
            for each in listed
        ]
        say_table(("SESSION", "STATE", "FOR", "WHAT"), rows) if rows else say("Nothing has landed.")


def _can_proceed(client: Client, landing: shipping_responses.Landing, *, ask: bool) -> bool:
    """Ask the user for any consent that is needed, and return whether the landing can go on."""
    if landing["state"] != "waiting":
        return landing["state"] in ("queued", "testing")

    def asked() -> list[responses.Request]:
        own = (r for r in client.requests() if r["sessionId"] == landing["sessionId"])
        return [request for request in own if request["input"].get("topic") == "test command"]

    if not (ask and (requests := asked())):
        return False
    answering.offer(client, requests)
    return not asked()


def _last_landing(client: Client, session: responses.Session) -> shipping_responses.Landing:
    if own := [each for each in client.landings() if each["sessionId"] == session["id"]]:
        return own[-1]
    raise WrongState(f"{session['name']} has no landing. Start one with `shepherd land`.")


def _describe(landing: shipping_responses.Landing) -> str:
    base, state, note = landing["baseBranch"], landing["state"], landing["note"] or ""
    if state == "landed":
        return f"Landed on {base} as {(landing['commit'] or '')[:12]}. {note}".rstrip()
    if state in ("queued", "testing"):
        return f"Queued for {base}." if state == "queued" else f"Merging with {base} and testing…"
    if landing["withAgent"]:
        return f"{note} It is sent back to the agent (round {landing['round']} of {MAX_ROUNDS})."
    return note


def _next_steps(client: Client, landing: shipping_responses.Landing, name: str) -> str | None:
    """Say what will become of a landing that has not landed when the command ends."""
    base, cancel = landing["baseBranch"], f"`shepherd land {name} --cancel`"
    if landing["withAgent"]:
        waits = [m["note"] for m in client.messages(landing["sessionId"]) if m["state"] == "queued"]
        delay = f"The agent has not had the message yet. {waits[0]} " if waits and waits[0] else ""
        return (
            f"Nothing has landed yet. {delay}When the agent has answered, its fix is tried and "
            f"lands on {base} by itself. To stop that, run {cancel}, or give it a new prompt."
        )
    if landing["state"] == "waiting":
        return f"Nothing has landed yet. It stays in the queue. To take it out, run {cancel}."
    if landing["state"] in ("conflict", "failed"):
        return "Nothing has landed, and nothing will until you land it again or answer its request."
    return None
