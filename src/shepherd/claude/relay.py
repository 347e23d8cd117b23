"""A command hook that posts its input to a plain HTTP address: `relay.py URL [TOKEN_VARIABLE]`.

It is run as a script while the agent waits, so it imports almost nothing. `curl` would put the
token in an argv. It prints nothing, since the model would read that, and it never fails.
"""

import os
import socket
import sys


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


if __name__ == "__main__":
    try:
        secret = os.environ.get(sys.argv[2], "") if len(sys.argv) > 2 else "none"
        post(sys.argv[1], secret, sys.stdin.buffer.read())
    except (OSError, ValueError):
        sys.exit(0)
