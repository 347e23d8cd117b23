"""Reaches the server, starting it in the background if need be."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shepherd.client import Client


def connect() -> "Client":
    from shepherd.client import Client

    client = Client()
    if client.is_local and client.home.address() is None:
        from shepherd.cli.background import start_server

        start_server(client.home)
    return client
