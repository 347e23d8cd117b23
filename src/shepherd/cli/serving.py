"""Commands about the server itself."""

from pathlib import Path

import typer

from shepherd.cli.arguments import Repo
from shepherd.cli.background import enter_service, stop_server
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json
from shepherd.client.connection import camel_case
from shepherd.domain.errors import BadInput
from shepherd.home import Address, Home

app = typer.Typer()

_LISTS = ("allowedHosts", "intakeAuthors")


@app.command()
def serve(
    host: str | None = typer.Option(None, help="As SHEPHERD_HOST."),
    port: int | None = typer.Option(None, help="As SHEPHERD_PORT."),
    no_auth: bool = typer.Option(False, "--no-auth", help="Ask for no token. Only on loopback."),
    service: bool = typer.Option(
        False, "--service", help="Run as `shepherd service install` has set it up."
    ),
) -> None:
    """Run the server in the foreground. Agents keep working when it stops."""
    home = Home.find()
    if service:
        enter_service(home)
        if home.address():  # After an error, the service manager would keep restarting it.
            say("A server already runs.")
            return
    from shepherd.server.main import serve
    from shepherd.settings import load_settings

    def announce(address: Address, link: str) -> None:
        say(f"Shepherd serves {address.url}, with its state in {home.path}.")
        if service:  # Keep the sign-in code out of the system log.
            return
        if address.auth:
            say(f"Open the dashboard with this one-time link, or with `shepherd open`:\n{link}")
        else:
            say("No token is asked for: every user and program on this machine can run agents.")

    serve(home, load_settings(home, host=host, port=port), auth=not no_auth, on_ready=announce)


@app.command()
def stop() -> None:
    """End the server. Agents keep working, and the next command takes them up again."""
    was_running = stop_server(Home.find())
    say("Stopped the server. Agents keep working." if was_running else "No server is running.")


@app.command("repo-config")
def repo_config(
    changes: list[str] | None = typer.Argument(
        None, metavar="[KEY=VALUE]...", help="`KEY=` removes a value."
    ),
    repo: Repo = Path(),
) -> None:
    """Show or set your own defaults for a repo, which win over its .shepherd.toml."""
    client = connect()
    edited: dict[str, object] = {}
    for change in changes or ():
        key, has_value, value = change.partition("=")
        if not has_value:
            raise BadInput(f"`{change}` has no value. Write it like sandbox_profile=standard.")
        key = camel_case(key)
        edited[key] = (value.split(",") if key in _LISTS else value) if value else None
    values = client.update_repo_config(repo, edited) if edited else client.repo_config(repo)
    say_json({key: value for key, value in values.items() if value is not None})


@app.command()
def demo() -> None:
    """Try Shepherd with no account: the real Claude Code, a scripted model and a sample repo."""
    from shepherd.cli.tour import give_tour

    give_tour()
