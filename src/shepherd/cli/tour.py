"""The terminal output and clean-up of `shepherd demo`."""

import signal
import sys
import time
from contextlib import suppress

import typer

from shepherd.cli import answering, output
from shepherd.cli.devices import local_link, open_in_browser
from shepherd.cli.listing import watch_sessions
from shepherd.cli.output import say
from shepherd.client import Client
from shepherd.demo import sample
from shepherd.demo.pinned_claude import find_or_install
from shepherd.demo.stage import Stage
from shepherd.domain.errors import ShepherdError

_REQUESTS_TIMEOUT_S = 30
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def give_tour() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _leave)
    with suppress(KeyboardInterrupt), Stage(find_or_install(say)) as stage:
        say(
            "This is the real Claude Code, but the model is scripted: no account is used, and "
            "nothing leaves this machine.\n"
            f"All of it lives in {stage.folder}, which Ctrl-C removes."
        )
        repo = sample.create_repo(stage)
        client = stage.start_server()
        for name, prompt in sample.TASKS.items():
            client.create_session(repo, prompt, name=name, permission_mode="manual")
        opened = open_in_browser(local_link(client))
        say(
            f"\nFour agents are starting. The dashboard{' has opened, and' if opened else ''} "
            f"is at this one-time link:\n\n  {local_link(client)}\n\n"
            "In another terminal, try:\n\n"
            f"  export SHEPHERD_HOME={output.quoted(str(stage.home.path))}\n"
            "  shepherd answer\n  shepherd attach add-tests\n  shepherd log audit\n"
        )
        if sys.stdin.isatty() and not opened:
            _walk_through_requests(client)
        watch_sessions(client)
    with suppress(OSError):  # The terminal may be gone.
        say("\nThe demo has ended, and has left nothing behind.")


def _walk_through_requests(client: Client) -> None:
    deadline = time.monotonic() + _REQUESTS_TIMEOUT_S
    while len(client.requests()) < sample.REQUESTS and time.monotonic() < deadline:
        time.sleep(0.2)
    output.say_sessions(output.most_urgent_first(client.sessions()))
    say("\nTwo need you. Answer them here, or skip them and use the dashboard.")
    try:
        answering.offer(client, client.requests())
    except typer.Abort:
        raise KeyboardInterrupt from None
    except ShepherdError as error:
        say(str(error))
    say("\nThis list stays up to date. Ctrl-C ends the demo.\n")


def _leave(*_: object) -> None:
    """Begin the clean-up, and let no second signal cut it short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt
