"""Commands that run a workspace's services, and open what listens there."""

import sys
import time
from functools import partial
from typing import Annotated

import typer

from shepherd.cli import answering, progress, shell_environment
from shepherd.cli.arguments import AsJson, SessionName
from shepherd.cli.connection import connect_to_session
from shepherd.cli.devices import open_in_browser
from shepherd.cli.output import quoted, say, say_json, say_table
from shepherd.client import ApiError, Client
from shepherd.domain.errors import BadInput, NotFound
from shepherd.domain.workspace_responses import Service

app = typer.Typer()

_POLL_S = 0.3
_SHOWN_LINES = 15


@app.command()
def run(
    session: SessionName,
    services: Annotated[
        list[str] | None, typer.Argument(metavar="[SERVICE]...", help="Default: all of them.")
    ] = None,
    stop: bool = typer.Option(False, "--stop", help="Stop them."),
    logs: bool = typer.Option(False, "--logs", help="Print what they have printed."),
    status: bool = typer.Option(False, "--status", help="Only list them."),
    as_json: AsJson = False,
) -> None:
    """Start the repo's `run` services in a workspace, and wait until they listen."""
    if stop + logs + status > 1:
        raise BadInput("Give only one of --stop, --logs and --status.")
    client, found = connect_to_session(session)
    session_id = found["id"]
    # If the repo declares none, the server explains that for the default name.
    names = services or [service["name"] for service in client.services(session_id)] or ["run"]
    if logs:
        texts = {name: client.service_log(session_id, name) for name in names}
        headed = (f"== {name}\n{text}" if len(texts) > 1 else text for name, text in texts.items())
        say_json(texts) if as_json else say("\n".join(headed))
        return
    starts = not (stop or status)
    if starts:
        shell_environment.renew(client, found)
        _start(client, session_id, names)
    for name in names if stop else ():
        client.stop_service(session_id, name)
    listed = _settled(client, session_id, names) if starts else client.services(session_id)
    failed = [s for s in listed if starts and s["state"] in ("failed", "stopped")]
    if as_json:
        say_json(listed)
        sys.exit(bool(failed))
    say_table(("SERVICE", "STATE", "PORT"), [_row(service) for service in listed])
    for service in failed:
        say("\n".join(client.service_log(session_id, service["name"]).splitlines()[-_SHOWN_LINES:]))
    if any(service["state"] == "running" for service in listed):
        say(f"Open it with `shepherd preview {quoted(found['name'])}`.")
    sys.exit(bool(failed))


@app.command()
def preview(
    session: SessionName,
    port: Annotated[int | None, typer.Argument(help="Default: the only one, or list them.")] = None,
    browser: bool = typer.Option(True, help="Open the link in a browser."),
    as_json: AsJson = False,
) -> None:
    """Open what listens in a workspace in your browser, through a one-time link."""
    client, found = connect_to_session(session)
    previews = [each for each in client.previews(found["id"]) if port in (None, each["port"])]
    if as_json:
        say_json(previews)
        return
    if not previews:
        name, where = quoted(found["name"]), f" on port {port}" if port else ""
        raise NotFound(f"Nothing in {name} listens{where}. Try `shepherd run {name}`.")
    if len(previews) == 1 and browser and open_in_browser(previews[0]["url"]):
        say(f"Opened port {previews[0]['port']} in your browser.")
        return
    for each in previews:
        say(f"Port {each['port']}: {each['url']}")


def _start(client: Client, session_id: str, names: list[str]) -> None:
    """Ask for each, even after a refusal, so that one consent starts them all."""
    consents = partial(answering.requests_on, client, session_id, "run command")
    refusals = []
    for name in names:
        try:
            client.start_service(session_id, name)
        except ApiError as refusal:
            refusals.append(refusal)
    if refusals:
        if not (sys.stdin.isatty() and (asked := consents())):
            raise refusals[0]
        answering.offer(client, asked)


def _settled(client: Client, session_id: str, names: list[str]) -> list[Service]:
    with progress.shown("Waiting for it to listen"):
        while True:
            listed = [each for each in client.services(session_id) if each["name"] in names]
            if all(service["state"] != "starting" for service in listed):
                return listed
            time.sleep(_POLL_S)


def _row(service: Service) -> tuple[str, str, str]:
    code = f" (exit code {service['exitCode']})" if service["exitCode"] else ""
    return service["name"], service["state"] + code, str(service["port"] or "")
