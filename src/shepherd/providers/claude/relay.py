"""Posts its input to a plain HTTP address: `relay.py URL TOKEN_VARIABLE [NEXT_COMMAND]`.

It runs as a script while the agent waits, so it imports almost nothing. `curl` would expose the
token on a command line. It never fails and prints nothing, because the model could read its output.
When used as a status line, it then passes the same input to the user's own command.
"""

import os
import socket
import sys
from contextlib import suppress


def post(url: str, token: str, body: bytes) -> None:
    address, _, path = url.removeprefix("http://").partition("/")
    host, _, port = address.rpartition(":")
    head = (
        f"POST /{path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        "Connection: close\r\n\r\n"
    )
    with socket.create_connection((host.strip("[]"), int(port)), timeout=2) as connection:
        connection.sendall(head.encode() + body)
        connection.recv(1024)


def main() -> None:
    url, variable, *next_command = sys.argv[1:]
    body = sys.stdin.buffer.read()
    with suppress(OSError, ValueError):
        post(url, os.environ.get(variable, "none"), body)
    if next_command:
        import subprocess

        sys.exit(subprocess.run(["bash", "-c", *next_command], input=body, check=False).returncode)


if __name__ == "__main__":
    main()
