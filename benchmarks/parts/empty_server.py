"""An empty ASGI handler on Shepherd's server stack."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import uvicorn
import uvloop


@contextmanager
def running(status=202):
    """Yield its address. With 202 it answers as the server does, and with 204 as a sidecar."""
    argv = [sys.executable, "-m", __name__, str(status)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


async def app(scope, receive, send):
    headers = [(b"content-type", b"application/json"), (b"content-length", b"11")]
    await send({"type": "http.response.start", "status": 202, "headers": headers})
    await send({"type": "http.response.body", "body": b'{"ok":true}'})


async def silent_app(scope, receive, send):
    await send({"type": "http.response.start", "status": 204, "headers": []})
    await send({"type": "http.response.body"})


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    quiet = {"log_config": None, "access_log": False, "server_header": False}
    chosen = {"202": app, "204": silent_app}[sys.argv[1]]
    config = uvicorn.Config(chosen, http="httptools", lifespan="off", proxy_headers=False, **quiet)
    uvloop.run(uvicorn.Server(config).serve([listener]))
