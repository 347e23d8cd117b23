"""Has systemd or launchd keep the server running."""

import os
import sys

import typer

from shepherd.cli import background
from shepherd.cli.output import say
from shepherd.domain.errors import BadInput, ToolFailed
from shepherd.home import Home

app = typer.Typer(
    name="service", help="Keep the server running, under systemd or launchd.", no_args_is_help=True
)

# Python reads these before any code runs, so they stand in the service's own file.
_FOR_PYTHON = ("PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "LANG", "LC_ALL")
_KEPT_PREFIXES = (
    "SHEPHERD_", "ANTHROPIC_", "CLAUDE_", "DISABLE_", "NOMAD_", "AWS_", "VERTEX_", "LC_",
)  # fmt: skip
_KEPT = (
    "PATH", "SHELL", "TZ", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE",
    "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GH_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN",
    "CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS", "XDG_CONFIG_HOME",
)  # fmt: skip


@app.command()
def install(
    env: list[str] | None = typer.Option(None, metavar="NAME", help="Another variable to hand on."),
    show: bool = typer.Option(False, "--print", help="Only print the service's file."),
) -> None:
    """Start the server now, at each login and after a crash. Repeat it to renew the variables."""
    from shepherd.settings import load_settings

    home = Home.find()
    manager = background.service_of(home)
    own = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
    argv = [sys.executable, "-P", "-m", "shepherd", "serve", "--service"]
    definition = manager.definition(argv, own | {"SHEPHERD_HOME": str(home.path)})
    if show:
        print(definition, end="")
        return
    background.refuse_in_agent(home)
    for name in env or ():
        if name not in os.environ:
            raise BadInput(f"No variable is named {name.partition('=')[0]} here. Export it first.")
    asked = {*(env or ()), *load_settings(home).sandbox_env}
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in _KEPT or name.startswith(_KEPT_PREFIXES) or name in asked
    }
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
