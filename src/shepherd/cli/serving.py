"""Commands about the server itself."""

import gc as garbage
import os
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli.arguments import AsJson, Repo
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.home import Address, Home
from shepherd.tools.files import is_locked

app = typer.Typer()

_STOP_PATIENCE_S = 15


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="As SHEPHERD_HOST.")] = None,
    port: Annotated[int | None, typer.Option(help="As SHEPHERD_PORT.")] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Ask for no token. Only on loopback.")
    ] = False,
) -> None:
    """Run the server in the foreground. Agents keep working when it stops."""
    # Modules are no garbage, and searching them for it slows the start.
    garbage.disable()
    from shepherd.api.server import serve
    from shepherd.settings import load_settings

    garbage.freeze()
    garbage.enable()

    def announce(address: Address, link: str) -> None:
        say(f"Shepherd serves {address.url}, with its state in {home.path}.")
        if address.auth:
            say(f"Open the dashboard with this one-time link, or with `shepherd open`:\n{link}")
        else:
            say("No token is asked for: every user and program on this machine can run agents.")

    home = Home.find()
    serve(home, load_settings(home, host=host, port=port), auth=not no_auth, on_ready=announce)


@app.command()
def stop() -> None:
    """End the server. Agents keep working, and the next command takes them up again."""
    home = Home.find()
    address = home.address()
    if address is None:
        say("No server is running.")
        return
    for number in (signal.SIGTERM, signal.SIGKILL):  # It loses nothing by being killed.
        with suppress(ProcessLookupError):
            os.kill(address.pid, number)
            os.kill(address.pid, signal.SIGCONT)
        deadline = time.monotonic() + _STOP_PATIENCE_S
        while time.monotonic() < deadline:
            if not is_locked(home.lock_file):
                say("Stopped the server. Agents keep working.")
                return
            time.sleep(0.03)
    raise ToolFailed(f"The server (process {address.pid}) does not end. Check that process.")


@app.command()
def gc(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what in the trash is past its time, and remove only that."""
    client = connect()
    plan = client.cleanup_preview()
    paths = [item["path"] for item in plan["remove"]]
    if as_json:
        say_json({**plan, "removed": client.clean_up(paths) if yes else []})
        return
    for verb, items in (("keep", plan["keep"]), ("remove", plan["remove"])):
        for item in items:
            say(f"{verb:<6}  {item['path']}\n        {item['reason']}")
    if not paths:
        say("Nothing to remove.")
    elif yes or (sys.stdin.isatty() and typer.confirm(f"Remove {len(paths)}?")):
        say(f"Removed {len(client.clean_up(paths))}.")
    else:
        say("Nothing was removed. `shepherd gc --yes` removes it.")


@app.command("repo-config")
def repo_config(
    changes: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="`KEY=` removes a value.")
    ] = None,
    repo: Repo = Path(),
) -> None:
    """Show or set your own defaults for a repo, which win over its .shepherd.toml."""
    client = connect()
    values = client.repo_config(repo)
    for change in changes or ():
        key, has_value, value = change.partition("=")
        if not has_value:
            raise BadInput(f"`{change}` has no value. Write it like sandbox_profile=standard.")
        key = re.sub(r"[_-](\w)", lambda found: found[1].upper(), key)
        values[key] = (value.split(",") if key == "allowedHosts" else value) if value else None
    if changes:
        client.set_repo_config(repo, values)
    say_json({key: value for key, value in client.repo_config(repo).items() if value is not None})


@app.command()
def demo() -> None:
    """Try Shepherd with no account: the real Claude Code, a scripted model and a sample repo."""
    from shepherd.cli.tour import give_tour

    give_tour()
