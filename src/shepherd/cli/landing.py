"""Commands for the merge queue."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple

import typer

from shepherd.cli import answering, shell_environment
from shepherd.cli.arguments import AsJson, unmarked
from shepherd.cli.connection import connect
from shepherd.cli.output import age, quoted, say, say_aside, say_json, say_table
from shepherd.client import ApiError, Client
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import BadInput, ShepherdError, WrongState
from shepherd.domain.landings import hook_advice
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


class _Options(NamedTuple):
    """How to land each session."""

    method: shipping_responses.LandMethod | None
    message: str | None
    onto: str | None
    verify: bool
    latest: bool
    send_back: bool
    from_branch: str | None
    wait: bool
    as_json: bool


@app.command()
def land(
    session: Annotated[
        list[str],
        typer.Argument(metavar="SESSION...", help="The sessions to land, one after the other."),
    ],
    merge: bool | None = typer.Option(
        None, "--merge/--squash", help="Default: the repo's, or squash."
    ),
    message: str | None = typer.Option(
        None, "--message", "-m", help="The commit message. Default: from the agent's commits."
    ),
    onto: str | None = typer.Option(
        None, metavar="BRANCH", help="Land on this branch, which becomes the session's base."
    ),
    no_verify: bool = typer.Option(False, "--no-verify", help="Skip the repo's git hooks."),
    dry_run: bool = typer.Option(
        False, "--dry-run", help="Show the message and any warnings, and land nothing."
    ),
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
    if cancel and dry_run:
        raise BadInput("There is both --cancel and --dry-run. Give only one.")
    client = connect()
    sessions = list({found["id"]: found for found in map(client.find, session)}.values())
    if len(sessions) > 1 and (message or from_branch):
        raise BadInput("--message and --from-branch apply to one session. Land each by itself.")
    options = _Options(
        method=None if merge is None else "merge" if merge else "squash",
        message=message and unmarked(message),
        onto=onto,
        verify=not no_verify,
        latest=latest,
        send_back=send_back,
        from_branch=from_branch,
        wait=wait,
        as_json=as_json,
    )
    act = _cancel if cancel else _dry_run if dry_run else _land
    if len(session) == 1:
        result, succeeded = act(client, sessions[0], options)
        if as_json:
            say_json(result)
        sys.exit(not succeeded)
    results, failed = [], []
    for found in sessions:
        if not as_json:
            say(f"{found['name']}:")
        try:
            result, succeeded = act(client, found, options)
        except ShepherdError as error:
            say_aside(f"shepherd: {found['name']}: {error}")
            result, succeeded = {"sessionId": found["id"], "error": str(error)}, False
        results.append(result)
        failed += [] if succeeded else [found["name"]]
    if as_json:
        say_json(results)
    elif failed and act is _land:
        say(f"Not landed: {', '.join(failed)}.")
    sys.exit(bool(failed))


def _cancel(client: Client, session: responses.Session, options: _Options) -> tuple[object, bool]:
    landing = client.cancel_landing(_last_landing(client, session)["id"])
    if not options.as_json:
        say("Cancelled.")
    return landing, True


def _dry_run(client: Client, session: responses.Session, options: _Options) -> tuple[object, bool]:
    return _preview(client, session, options), True


def _land(client: Client, session: responses.Session, options: _Options) -> tuple[object, bool]:
    as_json = options.as_json
    shell_environment.renew(client, session)
    try:
        _preview(client, session, options)
    except ApiError as error:
        # A server from before an upgrade has no previews, and would ignore these two options.
        is_old = error.status in (404, 405)
        if is_old and (options.onto or not options.verify):
            raise WrongState(
                "The server is of an earlier version, which lacks --onto and --no-verify. Run "
                "`shepherd stop`, and try again."
            ) from None
        if not (is_old or error.status == 409):  # The landing itself reports a wrong state.
            raise
    with client.events() as stream:
        with _explaining_changed_work(session):
            landing = client.land(
                session["id"],
                head=None if options.latest else session["seen"],
                method=options.method,
                message=options.message,
                send_back=options.send_back,
                from_branch=options.from_branch,
                onto=options.onto,
                verify=options.verify,
            )
        said = ""
        while True:
            if not as_json and said != (said := _describe(landing)):
                say(said)
            if not options.wait or not _can_proceed(client, landing, ask=not as_json):
                break
            while (frame := stream.next(None))["event"] != "landing:update":
                pass
            landing = frame["data"] if frame["data"]["id"] == landing["id"] else landing
    if not as_json:
        if landing["state"] == "failed" and (output := client.landing(landing["id"])["output"]):
            say("\n".join(output.splitlines()[-_SHOWN_LINES:]))
        if next_steps := _next_steps(client, landing, quoted(session["name"])):
            say(next_steps)
        if hook := landing.get("refusedBy"):  # An older server does not send it.
            say(hook_advice(hook, session["name"]))
    return landing, not options.wait or landing["state"] == "landed"


def _preview(
    client: Client, session: responses.Session, options: _Options
) -> shipping_responses.LandingPreview:
    """Fetch the preview, and print it unless the output is JSON."""
    with _explaining_changed_work(session):
        preview = client.preview_landing(
            session["id"],
            head=None if options.latest else session["seen"],
            method=options.method,
            message=options.message,
            onto=options.onto,
            verify=options.verify,
        )
    if not options.as_json:
        say(f"The commit message for {preview['baseBranch']}:\n")
        say(f"{textwrap.indent(preview['message'], '    ')}\n")
        if preview["hooks"]:
            say(f"Git hooks to run: {', '.join(preview['hooks'])}.")
        for warning in preview["warnings"]:
            say(f"Warning: {warning}")
    return preview


@contextmanager
def _explaining_changed_work(session: responses.Session) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if "is no longer" not in str(error):
            raise
        raise WrongState(
            f"The work has changed since your last look. See `shepherd diff "
            f"{quoted(session['name'])} --new`, or add --latest."
        ) from None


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
        return note or (
            f"Queued for {base}." if state == "queued" else f"Merging with {base} and testing…"
        )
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
