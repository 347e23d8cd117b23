"""Has systemd or launchd keep the server running."""

import os
import re
import sys
from collections.abc import Collection, Mapping

import typer

from shepherd.cli import background
from shepherd.cli.output import say
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.home import Home
from shepherd.system import variables

app = typer.Typer(
    name="service", help="Keep the server running, under systemd or launchd.", no_args_is_help=True
)

# Where `ssh-agent` and `sshd` put a socket that ends with the login.
_TEMPORARY_SOCKET = re.compile(r"/ssh-[^/]+/agent\.\d+$|/\.ssh/agent/s\.")


@app.command()
def install(
    env: list[str] | None = typer.Option(None, metavar="NAME", help="Another variable to hand on."),
    show: bool = typer.Option(False, "--print", help="Only print the service's file."),
) -> None:
    """Start the server now, at each login and after a crash. Repeat it to renew the variables."""
    from shepherd.providers.environment import read_by_providers
    from shepherd.settings import load_settings

    home = Home.find()
    manager = background.service_of(home)
    own = {name: os.environ[name] for name in variables.FOR_PYTHON if name in os.environ}
    argv = [sys.executable, "-P", "-m", "shepherd", "serve", "--service"]
    definition = manager.definition(argv, own | {"SHEPHERD_HOME": str(home.path)})
    if show:
        print(definition, end="")
        return
    background.refuse_in_agent(home)
    for name in env or ():
        if name not in os.environ:
            raise BadInput(f"No variable is named {name.partition('=')[0]} here. Export it first.")
    asked = {*(env or ()), *load_settings(home).sandbox_env, *read_by_providers(os.environ)}
    kept = variables_to_keep(os.environ, asked)
    try:
        manager.check()
        home.create()
        background.stop_server(home)
        manager.file.parent.mkdir(parents=True, exist_ok=True)
        manager.file.write_text(definition, "utf-8")
        background.keep_variables(home, kept)
        manager.enable()
    except (ToolFailed, OSError) as error:
        raise ToolFailed(
            f"The service is not installed. {error} Try it from a login of your own, or have "
            "another supervisor run `shepherd serve`."
        ) from None
    address = background.start_server(home, quietly=True)
    say(f"Wrote {manager.file}. The server runs at {address.url}.")
    say(f"It gets these variables, as they are now: {', '.join(sorted(kept))}.")
    if advice := manager.advice():
        say(advice)
    if _TEMPORARY_SOCKET.search(kept.get("SSH_AUTH_SOCK", "")):
        say(
            "Your ssh-agent's socket ends with this login. To push and sign after that, run a "
            "`shepherd` command in the new login, or first start an agent at a fixed path with "
            "`ssh-agent -a PATH`."
        )


def variables_to_keep(environment: Mapping[str, str], asked: Collection[str]) -> dict[str, str]:
    kept = variables.needed_by_server(environment, asked)
    # launchd gives its jobs this socket itself, at a new path after each login.
    if "com.apple.launchd" in kept.get("SSH_AUTH_SOCK", "") and "SSH_AUTH_SOCK" not in asked:
        del kept["SSH_AUTH_SOCK"]
    return kept


@app.command()
def uninstall() -> None:
    """End the server and remove its service. Agents keep working."""
    home = Home.find()
    manager = background.service_of(home)
    if not (manager.file.exists() or background.has_service(home)):
        say("No service is installed.")
        return
    manager.remove()
    background.remove_variables(home)
    background.stop_server(home)
    say(f"Removed {manager.file}. Agents keep working, and the next command starts a server.")
