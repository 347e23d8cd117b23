"""Reaches the server, starting it in the background if need be."""

import os
import subprocess
import sys
import time
from typing import TYPE_CHECKING

from shepherd.domain.errors import ToolFailed
from shepherd.domain.tokens import is_generated
from shepherd.home import Home
from shepherd.tools.files import is_locked

if TYPE_CHECKING:
    from shepherd.client import Client

_START_PATIENCE_S = 60


def connect() -> "Client":
    from shepherd.client import Client

    client = Client()
    if client.is_local and client.home.address() is None:
        _start_server(client.home)
    return client


def _start_server(home: Home) -> None:
    token = os.environ.get("SHEPHERD_TOKEN", "")
    if "CLAUDECODE" in os.environ and is_generated(token) and token != home.stored_token():
        # The server would take the agent's token for the operator's, and lock its user out.
        raise ToolFailed("The server is not running. Start it from a terminal, not from an agent.")
    home.create()
    output = home.path / "server.out"
    with output.open("ab") as file:
        offset = file.tell()
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "shepherd", "serve"],
            env=os.environ | {"SHEPHERD_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=file,
            start_new_session=True,
        )
    deadline = time.monotonic() + _START_PATIENCE_S
    while (address := home.address()) is None:
        # Of several commands that start a server at once, one wins and the rest use it.
        if server.poll() is not None and not is_locked(home.lock_file):
            said = output.read_bytes()[offset:].decode(errors="replace").strip()
            raise ToolFailed(f"The server did not start. {said.removeprefix('shepherd: ')}")
        if time.monotonic() > deadline:
            raise ToolFailed(f"The server has not started in time. Look in {home.log_file}.")
        time.sleep(0.03)
    if address.pid == server.pid:
        print(f"Started the server at {address.url}. `shepherd stop` ends it.", file=sys.stderr)
