"""Commands that start, message, interrupt and archive agents."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli import existing_work, shell_environment
from shepherd.cli.arguments import AsJson, FromFile, Repo, SessionName, Words, given_text, unmarked
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.messages import say_outcome, wait_for_outcome
from shepherd.cli.output import quoted, say, say_json, status_of
from shepherd.cli.session_flags import SessionFlags, with_session_flags

app = typer.Typer()


@app.command()
@with_session_flags
def new(
    prompt: Words = None,
    file: FromFile = None,
    repo: Repo = Path(),
    *,
    flags: SessionFlags,
    continues: existing_work.Continue = False,
    count: int | None = typer.Option(
        None, "--attempts", metavar="N", help="Run the task N times, to compare the results."
    ),
    variants: list[str] | None = typer.Option(
        None, "--attempt", metavar="CLI[:MODEL]", help="One attempt's agent and model, as `:opus`."
    ),
    hints: list[str] | None = typer.Option(
        None, "--attempt-prompt", metavar="TEXT", help="Text to add to one attempt's prompt."
    ),
    as_json: AsJson = False,
) -> None:
    """Start an agent on its own branch and copy of the repo."""
    text, client = given_text(prompt, file), connect()
    env = shell_environment.for_start(client, repo)
    if continues:
        flags = existing_work.with_conversation(client, repo, env, flags, as_json=as_json)
    if count is not None or variants or hints:
        from shepherd.cli import attempts  # Only now, so that a single agent starts sooner.

        wanted = attempts.choices(count, variants or [], [*map(unmarked, hints or ())])
        attempts.start(client, repo, text, wanted, flags, env, as_json=as_json)
        return
    session = client.create_session(repo, text, env=env, **flags._asdict())
    if as_json:
        say_json(session)
        return
    started = session.get("startedFrom")  # An older server does not send it.
    source = existing_work.source_of(session)
    say("Started {name} on {branch}, from {0} ({sandboxProfile}).".format(source, **session))
    if subfolder := session.get("subfolder"):  # An older server does not send it.
        say(f"It runs in {subfolder}.")
    if session["statusNote"]:
        say(session["statusNote"])
    warnings = started["notes"] if started else []
    if not (flags.from_branch or flags.from_pr):  # These warnings are about a start from the base.
        folder = Path(session["repoPath"] or repo) if flags.conversation_id else repo
        has_changes = bool(started and started["changes"])
        warnings += client.start_warnings(folder, flags.base_branch, with_changes=has_changes)
    for warning in warnings:
        say(warning)
    if session["status"] == "blocked":
        from shepherd.cli import answering  # Only now, so that the agent starts sooner.

        answering.offer(client, [r for r in client.requests() if r["sessionId"] == session["id"]])
    else:
        say(f"Follow it with `shepherd ls --watch` or `shepherd attach {quoted(session['name'])}`.")


@app.command()
def send(
    session: SessionName, text: Words = None, file: FromFile = None, as_json: AsJson = False
) -> None:
    """Send a message. It is typed when that is safe, and confirmed by the agent."""
    words, client = given_text(text, file), connect()
    found = client.find(session)
    message_id = client.send(found["id"], words)
    if as_json:
        say_json(message := wait_for_outcome(client, found["id"], message_id))
        sys.exit(message["state"] in ("failed", "withdrawn"))
    say_outcome(client, found, message_id)


@app.command()
def broadcast(
    text: Words = None,
    file: FromFile = None,
    to: list[str] | None = typer.Option(None, help="A session. Default: all of them."),
    as_json: AsJson = False,
) -> None:
    """Send one message to many agents."""
    words, client = given_text(text, file), connect()
    sessions = [client.find(name) for name in to] if to else client.sessions()
    counts = client.broadcast(words, [session["id"] for session in sessions])
    if as_json:
        say_json(counts)
    else:
        say("{delivered} delivered, {queued} queued, {offline} offline.".format(**counts))
        if counts.get("failed"):
            say(f"{counts['failed']} failed. `shepherd messages SESSION` says why.")


@app.command()
def interrupt(session: SessionName) -> None:
    """Stop what an agent is doing, as Esc does."""
    client, found = connect_to_session(session)
    client.interrupt(found["id"])
    say(f"{found['name']} is {status_of(client.session(found['id']))}.")


@app.command()
def halt() -> None:
    """Interrupt every running agent, and its sub-agents."""
    client = connect()
    answer = client.call("POST", "/api/halt")
    stopping, sessions = answer.get("stopping", []), client.sessions()
    say(f"Interrupted {answer['halted'] - len(stopping)}.")
    if slow := [s["name"] for s in sessions if s["id"] in stopping]:
        say(f"Still being stopped: {', '.join(slow)}. See `shepherd ls`.")
    running = [s for s in sessions if s["status"] == "running"]
    if left := [s["name"] for s in running if s["id"] not in stopping]:
        say(f"Still running: {', '.join(left)}. See `shepherd ls`.")


@app.command()
def resume(
    session: SessionName,
    setup: bool = typer.Option(False, "--setup", help="Run the repo's set-up command again first."),
) -> None:
    """Start an ended or sleeping agent again, in the same conversation."""
    client, found = connect_to_session(session)
    shell_environment.renew(client, found)
    say(f"Resumed {client.resume(found['id'], setup=setup)['name']}.")


@app.command()
def sleep(session: SessionName) -> None:
    """End a finished agent's process now. A message or its terminal wakes it."""
    client, found = connect_to_session(session)
    say(f"{client.sleep(found['id'])['name']} is asleep. A message or `shepherd attach` wakes it.")


@app.command()
def rename(
    session: SessionName, name: Annotated[str, typer.Argument(help="The new name.")]
) -> None:
    """Rename a session, and its branch unless that has been pushed."""
    client, found = connect_to_session(session)
    renamed = client.rename(found["id"], name)
    on_branch = f", on {renamed['branch']}" if renamed["branch"] else ""
    say(f"Renamed to {renamed['name']}{on_branch}.")


@app.command()
def snapshot(session: SessionName) -> None:
    """Bring an agent's work so far into the repo as one commit, and print its id."""
    client, found = connect_to_session(session)
    say(str(client.snapshot(found["id"])["snapshot"]))


@app.command()
def archive(
    sessions: Annotated[list[str], typer.Argument(metavar="SESSION...", help="Names or ids.")],
) -> None:
    """Stop agents and put their workspaces away. No work is lost."""
    client = connect()
    for found in [client.find(name) for name in sessions]:
        client.archive(found["id"])
        way_back = f" `shepherd restore {quoted(found['name'])}` brings it back."
        say(f"Archived {found['name']}.{'' if found['external'] else way_back}")
        if note := client.session(found["id"])["statusNote"]:
            say(note)


@app.command()
def restore(session: SessionName) -> None:
    """Bring back an archived session with all its files, and resume it."""
    client = connect()
    found = client.find(session, prefer_archived=True)
    shell_environment.renew(client, found)
    restored = client.restore(found["id"])
    say(f"Restored {restored['name']} in {restored['worktreePath']}.")


@app.command()
def relocate(
    repo: Path = typer.Argument(Path(), help="The repo's new folder."),
    old: Path | None = typer.Option(
        None, "--from", help="Its old folder. Default: found by its sessions."
    ),
) -> None:
    """Point the sessions, tasks and settings of a repo that you have moved at its new folder."""
    moved = connect().relocate(repo, old)
    count = len(moved["sessionIds"])
    say(
        f"{' and '.join(moved['oldPaths'])} is now {moved['repoPath']}, "
        f"for {count} session{'' if count == 1 else 's'}."
    )
