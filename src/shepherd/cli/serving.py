"""Commands about the server itself."""

import typer

from shepherd.cli.background import enter_service, stop_server
from shepherd.cli.output import say
from shepherd.home import Address, Home

app = typer.Typer()


@app.command()
def serve(
    host: str | None = typer.Option(None, help="As SHEPHERD_HOST."),
    port: int | None = typer.Option(None, help="As SHEPHERD_PORT."),
    no_auth: bool = typer.Option(False, "--no-auth", help="Ask for no token. Only on loopback."),
    service: bool = typer.Option(
        False, "--service", help="Run as `shepherd service install` has set it up."
    ),
    on_demand: bool = typer.Option(False, "--on-demand", help="Drop this project's variables."),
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

    settings = load_settings(home, host=host, port=port)
    serve(home, settings, auth=not no_auth, on_ready=announce, on_demand=on_demand)


@app.command()
def stop() -> None:
    """End the server. Agents keep working, and the next command takes them up again."""
    was_running = stop_server(Home.find())
    say("Stopped the server. Agents keep working." if was_running else "No server is running.")


@app.command()
def demo() -> None:
    """Try Shepherd with no account: the real Claude Code, a scripted model and a sample repo."""
    from shepherd.cli.tour import give_tour

    give_tour()
