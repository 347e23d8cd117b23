"""Commands for the merge queue."""

import sys
from typing import Annotated

import typer

from shepherd.cli.arguments import AsJson, unmarked
from shepherd.cli.connection import connect
from shepherd.cli.landing_progress import Options, describe, land_one, land_together, show_preview
from shepherd.cli.listing import shipping_mark
from shepherd.cli.output import age, say, say_aside, say_json, say_table
from shepherd.cli.session_filter import repo_paths
from shepherd.client import Client
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import BadInput, ShepherdError, WrongState

app = typer.Typer()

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
    session: Annotated[
        list[str] | None,
        typer.Argument(metavar="SESSION...", help="Several are tested together, as one batch."),
    ] = None,
    everything: bool = typer.Option(
        False, "--all", help="Land all the finished work of the repo that you are in."
    ),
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
    if bool(session) == everything:
        raise BadInput("Name the sessions to land, or else give --all. See `shepherd ls`.")
    client = connect()
    named = {found["id"]: found for found in map(client.find, session or ())}
    sessions = list(named.values()) or _all_in_repo(client, in_queue=cancel)
    if len(sessions) > 1 and (message or from_branch):
        raise BadInput("--message and --from-branch apply to one session. Land each by itself.")
    options = Options(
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
    act = _cancel if cancel else _dry_run if dry_run else land_one
    if session and len(session) == 1:
        result, succeeded = act(client, sessions[0], options)
        if as_json:
            say_json(result)
        sys.exit(not succeeded)
    results = land_together(client, sessions, options) if act is land_one else {}
    for found in (each for each in sessions if each["id"] not in results):
        if not as_json:
            say(f"{found['name']}:")
        try:
            results[found["id"]] = act(client, found, options)
        except ShepherdError as error:
            say_aside(f"shepherd: {found['name']}: {error}")
            results[found["id"]] = {"sessionId": found["id"], "error": str(error)}, False
    failed = [found["name"] for found in sessions if not results[found["id"]][1]]
    if as_json:
        say_json([results[found["id"]][0] for found in sessions])
    elif failed and act is land_one:
        say(f"Not landed: {', '.join(failed)}.")
    sys.exit(bool(failed))


def _all_in_repo(client: Client, *, in_queue: bool) -> list[responses.Session]:
    """Return the sessions that are ready to land, or else those that are in the queue."""
    repos = repo_paths(client, ".")
    last = {landing["sessionId"]: landing for landing in client.landings()}
    here = [session for session in client.sessions() if session["repoPath"] in repos]
    queued = [s for s in here if shipping_mark(s, last.get(s["id"])) == "landing"]
    chosen = queued if in_queue else []
    for session in () if in_queue else here:
        if session["status"] == "done" and session["changedFiles"]:
            if why := _why_not_ready(client, session, here):
                say_aside(f"{session['name']} is left out, because {why}.")
            else:
                chosen.append(session)
    if not chosen:
        what = "is in the merge queue" if in_queue else "has finished work to land"
        raise WrongState(f"No session of this repo {what}. See `shepherd ls --repo .`.")
    return chosen


def _why_not_ready(
    client: Client, session: responses.Session, others: list[responses.Session]
) -> str | None:
    group, pull, queue = session.get("attemptsId"), session["pullRequest"], session["queue"]
    has_rivals = sum(other.get("attemptsId") == group for other in others) > 1
    if group and has_rivals and client.comparison(group)["keptId"] != session["id"]:
        return "it is one of several attempts, and you have not kept it"
    if pull and pull["state"] == "open":
        return "it has an open pull request"
    if session["queuedMessages"] or (queue and queue["done"] < queue["total"]):
        return "its agent has more to do"
    return None


def _cancel(client: Client, session: responses.Session, options: Options) -> tuple[object, bool]:
    landing = client.cancel_landing(_last_landing(client, session)["id"])
    if not options.as_json:
        say("Cancelled.")
    return landing, True


def _dry_run(client: Client, session: responses.Session, options: Options) -> tuple[object, bool]:
    return show_preview(client, session, options), True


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
        say_json(whole) if as_json else say(f"{whole['output']}\n{describe(whole)}".lstrip())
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
                describe(each),
            )
            for each in listed
        ]
        say_table(("SESSION", "STATE", "FOR", "WHAT"), rows) if rows else say("Nothing has landed.")


def _last_landing(client: Client, session: responses.Session) -> shipping_responses.Landing:
    if own := [each for each in client.landings() if each["sessionId"] == session["id"]]:
        return own[-1]
    raise WrongState(f"{session['name']} has no landing. Start one with `shepherd land`.")
