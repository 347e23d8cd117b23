"""Commands that sign browsers in and out."""

import os
import sys
import webbrowser
from urllib.parse import urlsplit

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import age, say, say_json, say_table
from shepherd.client import Client
from shepherd.domain.errors import BadInput, NotFound

app = typer.Typer()


@app.command("open")
def open_dashboard(
    only_print: bool = typer.Option(False, "--print", help="Only print the link."),
) -> None:
    """Open the dashboard in a browser, signed in by a one-time link."""
    link = local_link(connect())
    say(link)
    if not only_print and not open_in_browser(link):
        print("No browser was found here. Open the link within ten minutes.", file=sys.stderr)


def local_link(client: Client) -> str:
    return f"{client.url}/#code={client.sign_in_link()['code']}"


def open_in_browser(link: str) -> bool:
    """Say whether a browser took the link. With no screen, Python would start a text browser."""
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return bool(has_screen or os.environ.get("BROWSER")) and webbrowser.open(link)


@app.command()
def pair(
    url: str | None = typer.Option(
        None, help="How the phone reaches Shepherd. Default: SHEPHERD_PUBLIC_URL."
    ),
) -> None:
    """Show a one-time sign-in link as a QR code, for a phone."""
    import segno

    made = connect().sign_in_link()
    link = f"{url.rstrip('/')}/#code={made['code']}" if url else made["url"]
    if urlsplit(link).scheme not in ("http", "https"):
        raise BadInput(f"`{url}` is no web address. Give one such as https://laptop.example.net.")
    segno.make(link, micro=False).terminal(compact=True, border=2)
    say(f"{link}\nIt works once, for ten minutes.")
    if urlsplit(link).hostname in ("127.0.0.1", "localhost", "::1"):
        say(
            "A phone cannot reach that address. Run `tailscale serve` or a reverse proxy in front "
            "of Shepherd, set SHEPHERD_PUBLIC_URL to its address, and restart the server."
        )


@app.command()
def devices(
    revoke: str | None = typer.Option(
        None, metavar="ID", help="Sign one out, by the start of its id."
    ),
    as_json: AsJson = False,
) -> None:
    """List the browsers that are signed in, or sign one out."""
    client = connect()
    found = client.devices()
    if revoke is not None:
        fitting = [device for device in found if revoke and device["id"].startswith(revoke)]
        if len(fitting) != 1:
            raise NotFound(f"`{revoke}` fits {len(fitting)} devices. See `shepherd devices`.")
        client.revoke_device(fitting[0]["id"])
        say(f"Signed out {fitting[0]['name']}.")
    elif as_json:
        say_json(found)
    else:
        rows = [
            (d["id"][:8], f"{age(d['lastSeenAt'])} ago", "on" if d["push"] else "off", d["name"])
            for d in found
        ]
        say_table(("ID", "SEEN", "PUSH", "NAME"), rows)
        if unbound := [device["id"][:8] for device in found if not device.get("bound")]:
            print(
                f"The cookie alone signs in {', '.join(unbound)}, and a browser also sends it to "
                "agents' web servers. Load the dashboard on each, or sign it out with --revoke.",
                file=sys.stderr,
            )
