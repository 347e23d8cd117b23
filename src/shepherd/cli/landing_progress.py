"""Queues landings from the command line, and follows them until they land or stop."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from shepherd.cli import answering, shell_environment
from shepherd.cli.output import quoted, say
from shepherd.client import ApiError, Client
from shepherd.client.stream import EventStream
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import WrongState
from shepherd.domain.landings import MAX_BATCH, hook_advice
from shepherd.domain.send_backs import MAX_ROUNDS

_SHOWN_LINES = 30


class Options(NamedTuple):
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


def land_one(client: Client, session: responses.Session, options: Options) -> tuple[object, bool]:
    shell_environment.renew(client, session)
    try:
        show_preview(client, session, options)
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
        [landing] = _follow(client, stream, [landing], options, {})
    return _result(client, session, landing, options)


def _follow(
    client: Client,
    stream: EventStream,
    landings: list[shipping_responses.Landing],
    options: Options,
    prefixes: dict[str, str],
) -> list[shipping_responses.Landing]:
    """Print each change, and return each landing as it was when it first landed or stopped."""
    latest, said = {landing["id"]: landing for landing in landings}, dict[str, str]()
    changed, going = landings, set(latest)
    while True:
        for landing in changed:
            key, words = landing["id"], describe(landing)
            if not options.as_json and said.get(key) != words:
                say(prefixes.get(landing["sessionId"], "") + words)
            latest[key], said[key] = landing, words
            if not options.wait or not _can_proceed(client, landing, ask=not options.as_json):
                going.discard(key)
        if not going:
            return list(latest.values())
        frame = stream.next(None)
        is_ours = frame["event"] == "landing:update" and frame["data"]["id"] in going
        changed = [frame["data"]] if is_ours else []
        if frame["event"] == "resync":
            changed = [landing for landing in client.landings() if landing["id"] in going]


def _result(
    client: Client,
    session: responses.Session,
    landing: shipping_responses.Landing,
    options: Options,
) -> tuple[object, bool]:
    if not options.as_json:
        if landing["state"] == "failed" and (output := client.landing(landing["id"])["output"]):
            say("\n".join(output.splitlines()[-_SHOWN_LINES:]))
        if next_steps := _next_steps(client, landing, quoted(session["name"])):
            say(next_steps)
        if hook := landing.get("refusedBy"):  # An older server does not send it.
            say(hook_advice(hook, session["name"]))
    return landing, not options.wait or landing["state"] == "landed"


def show_preview(
    client: Client, session: responses.Session, options: Options
) -> shipping_responses.LandingPreview:
    """Fetch the preview, and print it unless the output is JSON."""
    preview = _fetch_preview(client, session, options)
    if not options.as_json:
        _say_preview(preview)
    return preview


def _fetch_preview(
    client: Client, session: responses.Session, options: Options
) -> shipping_responses.LandingPreview:
    with _explaining_changed_work(session):
        return client.preview_landing(
            session["id"],
            head=None if options.latest else session["seen"],
            method=options.method,
            message=options.message,
            onto=options.onto,
            verify=options.verify,
        )


def _say_preview(preview: shipping_responses.LandingPreview) -> None:
    say(f"The commit message for {preview['baseBranch']}:\n")
    say(f"{textwrap.indent(preview['message'], '    ')}\n")
    if preview["hooks"]:
        say(f"Git hooks to run: {', '.join(preview['hooks'])}.")
    for warning in preview["warnings"]:
        say(f"Warning: {warning}")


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


def land_together(
    client: Client, sessions: list[responses.Session], options: Options
) -> dict[str, tuple[object, bool]]:
    """Land as one batch. A session that would be refused has no result, and is tried by itself."""
    previews = {}
    for session in sessions:
        shell_environment.renew(client, session)
        # An older server has no batches, and sends no `failsWith`.
        if "failsWith" in session and not session["branchNote"]:
            with suppress(ApiError, WrongState):
                previews[session["id"]] = _fetch_preview(client, session, options)
    members = [session for session in sessions if session["id"] in previews][:MAX_BATCH]
    if len(members) < 2:
        return {}
    for session in () if options.as_json else members:
        say(f"{session['name']}:")
        _say_preview(previews[session["id"]])
    with client.events() as stream:
        queued = client.land_batch(
            [session["id"] for session in members],
            heads={session["id"]: previews[session["id"]]["head"] for session in members},
            method=options.method,
            send_back=options.send_back,
            onto=options.onto,
            verify=options.verify,
        )
        names = {session["id"]: f"{session['name']}: " for session in members}
        ended = _follow(client, stream, queued, options, names)
    results = {}
    for session, landing in zip(members, ended, strict=True):
        if not options.as_json and options.wait and landing["state"] != "landed":
            say(f"\n{session['name']}:")
        results[session["id"]] = _result(client, session, landing, options)
    return results


def _can_proceed(client: Client, landing: shipping_responses.Landing, *, ask: bool) -> bool:
    """Ask the user for any consent that is needed, and return whether the landing can go on."""
    if landing["state"] != "waiting":
        return landing["state"] in ("queued", "testing")
    asked = partial(answering.requests_on, client, landing["sessionId"], "test command")
    if "consent" in (landing["note"] or "") and not asked():
        return True  # It has just been given, for another landing of the batch.
    if not (ask and (requests := asked())):
        return False
    answering.offer(client, requests)
    return not asked()


def describe(landing: shipping_responses.Landing) -> str:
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
            f"It has not landed yet. {delay}When the agent has answered, its fix is tried and "
            f"lands on {base} by itself. To stop that, run {cancel}, or give it a new prompt."
        )
    if landing["state"] == "waiting":
        return f"It has not landed yet. It stays in the queue. To take it out, run {cancel}."
    if landing["state"] in ("conflict", "failed"):
        return "It has not landed, and will not until you land it again or answer its request."
    return None
