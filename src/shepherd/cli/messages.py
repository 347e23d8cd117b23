"""Says what became of a message to an agent, and withdraws those that still wait."""

import time
from contextlib import suppress

import typer

from shepherd.cli.arguments import SessionName
from shepherd.cli.connection import connect_to_session
from shepherd.cli.output import quoted, say
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.text import one_line

app = typer.Typer()

_CONFIRM_TIMEOUT_S = 30


@app.command()
def withdraw(
    session: SessionName,
    message: str | None = typer.Argument(
        None, help="The start of its id. Default: the last queued message."
    ),
    every: bool = typer.Option(False, "--all", help="Every queued message."),
) -> None:
    """Take back a message that has not been typed yet."""
    client, found = connect_to_session(session)
    listed, see = client.messages(found["id"]), f"See `shepherd messages {quoted(found['name'])}`."
    if message and every:
        raise BadInput("Give a message's id or --all, not both.")
    if message:
        chosen = [each for each in listed if each["id"].startswith(message)]
        if len(chosen) != 1:
            raise BadInput(f"`{message}` starts the ids of {len(chosen)} messages. {see}")
    else:
        queued = [each for each in listed if each["state"] == "queued"]
        if not (chosen := queued if every else queued[-1:]):
            raise WrongState(f"No message waits for {found['name']}. {see}")
    for each in reversed(chosen):  # Otherwise the next is typed once the first is withdrawn.
        say(f"Withdrew: {one_line(client.withdraw(found['id'], each['id'])['text'], 60)}")


def wait_for_outcome(client: Client, session_id: str, message_id: str) -> responses.Message:
    """Return the message once it has ended, or is known to wait for something."""
    deadline = time.monotonic() + _CONFIRM_TIMEOUT_S
    with client.events() as stream, suppress(TimeoutError):
        while True:
            message = next(m for m in client.messages(session_id) if m["id"] == message_id)
            if message["state"] != "queued" or message["note"]:
                break
            while stream.next_about(session_id, deadline)["event"] == "session:hook":
                pass
    return message


def say_outcome(
    client: Client, session: responses.Session, message_id: str, what: str = ""
) -> None:
    """Say whether the agent has the message. Raises WrongState if it never will.

    ``what`` names the content, as in "the findings".
    """
    message = wait_for_outcome(client, session["id"], message_id)
    state, note = message["state"], message["note"] or ""
    if state == "failed":
        raise WrongState(f"The message failed. {note}")
    if state == "withdrawn":
        raise WrongState(f"The message was withdrawn. {note}".rstrip())
    about = f" {what} {'for' if state == 'queued' else 'to'} {session['name']}" if what else ""
    say(f"{state.capitalize()}{about}. {note}".rstrip())
