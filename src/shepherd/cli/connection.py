"""Reaches the server, starting it in the background if need be."""

import os
import sys
import time
from pathlib import Path

from shepherd.cli import progress
from shepherd.cli.terminal_client import TerminalClient
from shepherd.domain import responses
from shepherd.home import Home
from shepherd.system import ssh_agent


def connect() -> TerminalClient:
    client = TerminalClient()
    if client.is_local and client.home.address() is None:
        from shepherd.cli.background import start_server

        with progress.shown("Starting the server"):
            start_server(client.home)
    elif client.is_local and server_predates_install(client.home):
        print(
            "Shepherd was upgraded after its server started. Run `shepherd stop` to finish the "
            "upgrade. Agents keep working, and the next command starts the new server.",
            file=sys.stderr,
        )
    if client.is_local:
        ssh_agent.note(os.environ, client.home.ssh_agent_file)
    return client


def connect_to_session(name_or_id: str) -> tuple[TerminalClient, responses.Session]:
    client = connect()
    return client, client.find(name_or_id)


def server_predates_install(home: Home) -> bool:
    """Say whether the server was started before this package's files were written."""
    try:
        started_at = home.address_file.stat().st_mtime
    except FileNotFoundError:
        return False
    return started_at < Path(__file__).stat().st_mtime < time.time()
