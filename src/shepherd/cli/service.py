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

app = typer.Typer(
    name="service", help="Keep the server running, under systemd or launchd.", no_args_is_help=True
)

# Python reads these before any code runs, so they stand in the service's own file.
_FOR_PYTHON = ("PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "LANG", "LC_ALL")
_KEPT_PREFIXES = (
    "SHEPHERD_", "ANTHROPIC_", "CLAUDE_", "DISABLE_", "MCP_", "OTEL_", "NOMAD_", "AWS_", "VERTEX_",
    "LC_", "GIT_SSL_",
)  # fmt: skip
_KEPT = (
    "PATH", "SHELL", "TZ", "TMPDIR",
    "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    # The network.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
    # Forges, and what git needs to push and sign.
    "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_HOST",
    "GH_CONFIG_DIR", "GITEA_TOKEN", "SSH_AUTH_SOCK", "GNUPGHOME", "GIT_SSH", "GIT_SSH_COMMAND",
    "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
    # Claude Code, and its cloud providers.
    "API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "MAX_THINKING_TOKENS",
    "CLOUD_ML_REGION", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT",
)  # fmt: skip
# Where `ssh-agent` and `sshd` put a socket that ends with the login.
_TEMPORARY_SOCKET = re.compile(r"/ssh-[^/]+/agent\.\d+$|/\.ssh/agent/s\.")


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
    kept = variables_to_keep(os.environ, {*(env or ()), *load_settings(home).sandbox_env})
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
            "Your ssh-agent's socket ends with this login. To push and sign after that, install "
            "the service again, or first start an agent at a fixed path with `ssh-agent -a PATH`."
        )


def variables_to_keep(environment: Mapping[str, str], asked: Collection[str]) -> dict[str, str]:
    def is_needed(name: str, value: str) -> bool:
        # launchd gives its jobs this socket itself, at a new path after each login.
        if name == "SSH_AUTH_SOCK" and "com.apple.launchd" in value:
            return False
        return name.upper() in _KEPT or name.startswith(_KEPT_PREFIXES)

    return {k: value for k, value in environment.items() if k in asked or is_needed(k, value)}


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
