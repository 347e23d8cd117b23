"""Commands that put a person at an agent's terminal."""

import asyncio
import os
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import typer

from shepherd.cli.arguments import SessionName
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.output import quoted, say, say_json
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.names import first_free, slug
from shepherd.home import Home
from shepherd.providers.programs import ProgramFinder
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system.tmux import Tmux, target

app = typer.Typer()


@app.command()
def attach(session: SessionName) -> None:
    """Open an agent's terminal. Ctrl-Q detaches, and the agent keeps running."""
    client, found = connect_to_session(session)
    name = quoted(found["name"])
    if found["external"]:
        raise WrongState(f"{name} runs in a terminal of its own. Go there.")
    if found["reason"] in ("exited", "lost", "archived"):
        way_back = "restore" if found["archivedAt"] else "resume"
        raise WrongState(f"{name} has ended. `shepherd {way_back} {name}` starts it again.")
    # A server of an earlier release sends no `hasTerminal`.
    if not (found["claudeSessionId"] or found.get("hasTerminal")):
        raise WrongState(f"{name} has not started yet. `shepherd ls` says why.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput(f"Attaching takes a terminal. `shepherd screen {name}` prints the screen.")
    if not client.is_local or found["host"] != "local":
        from shepherd.cli import remote_terminal

        say(remote_terminal.attach(client.url, client.headers, found["id"]))
        return
    if "asleep" in found:  # This also keeps it from going to sleep just now.
        client.wake(found["id"])
    # Straight to tmux, so that the terminal outlasts the server.
    tmux, pane = Tmux(client.home.path), target(found["id"])
    asyncio.run(tmux.panes())  # This restores tmux's socket if it was removed.
    env = {key: value for key, value in os.environ.items() if key not in ("TMUX", "SHEPHERD_TOKEN")}
    hint = ("set-option", "-t", pane, "status")
    try:
        attaching = tmux.argv(*hint, "on", ";", "attach-session", "-t", pane)
        code = subprocess.call(attaching, cwd=tmux.folder, env=env)
    finally:
        subprocess.call(
            tmux.argv(*hint, "off"), cwd=tmux.folder, env=env, stderr=subprocess.DEVNULL
        )
    raise typer.Exit(code)


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def watch(
    args: list[str] | None = typer.Argument(None, help="Passed on to claude."),
    name: str | None = typer.Option(None, help="Default: this folder's name."),
) -> None:
    """Run claude in this terminal and folder, and supervise it like any other agent."""
    args = args[1:] if args and args[0] == "claude" else args or []
    # Every command loads this module, and only this one needs the providers.
    from shepherd.providers import environment, features, registry

    provider = registry.default()
    hooks = features.hooks_of(provider)
    hooks.check_watch_arguments(args)
    home = Home.find()
    env = environment.for_agent(os.environ, home.setting("token") or home.stored_token())
    env |= {key: os.environ[key] for key in ("TMUX", "TMUX_PANE") if key in os.environ}
    claude = asyncio.run(ProgramFinder(provider.program, home.setting(provider.name), env).find())
    client = connect()
    taken = {session["name"] for session in client.sessions()}
    name = name or first_free(slug(Path.cwd().name)[:60], taken.__contains__)
    session = client.create_external_session(name, repo_path=Path.cwd())
    # Its hooks go to a sidecar, so that they neither wait for the server nor get lost without it.
    folder = RunFolder(home.runs / session["id"])
    spec = LaunchSpec(
        session_id=session["id"],
        run=1,
        token=session["token"],
        executable=claude.path,
        args=args,
        overlay=None,
        hooks_need_token=True,
        env=env,
        cwd=str(Path.cwd()),
        home=str(home.path) if client.is_local else None,
        ingress_url=None if client.is_local else client.url,
        attended=True,
    )
    hooks.watch(spec, session["settings"], claude.version, folder.path)
    folder.write_spec(spec)
    say(f"Shepherd supervises this as {name}.")
    os.execve(sys.executable, folder.sidecar_argv(), env)


@app.command()
def hooks(
    session: str = typer.Argument("SESSION_ID", help="A session's name, or its whole id."),
    url: str | None = typer.Option(None, help="Default: this machine's ingress."),
    no_auth: bool = typer.Option(False, "--no-auth", help="Leave the header out."),
) -> None:
    """Print the hooks overlay, as settings for `claude --settings`. It holds no token."""
    from shepherd import build_hooks_fragment
    from shepherd.settings import load_settings

    if session != "SESSION_ID" and not _is_whole_id(session):
        session = connect().find(session)["id"]
    home = Home.find()
    if url is None and (address := home.address()):
        url, no_auth = address.ingress_url, no_auth or not address.auth
    url = url or f"http://127.0.0.1:{load_settings(home).ingress_port}"
    token = None if no_auth else ""
    say_json({"hooks": build_hooks_fragment(base_url=url, session_id=session, token=token)})


def _is_whole_id(text: str) -> bool:
    with suppress(ValueError):
        return str(uuid.UUID(text)) == text
    return False
