import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def website(tmp_path):
    """Start web servers on loopback addresses. Each serves `tmp_path`, and lists its `hits`."""
    servers = []
    (tmp_path / "canary").write_text("canary")

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            self.server.hits.append((self.path, self.headers))

        def log_message(self, *_):
            pass

    def start(address="127.0.0.1"):
        server = ThreadingHTTPServer((address, 0), functools.partial(Handler, directory=tmp_path))
        server.hits, server.authority = [], f"{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(params=["standard", "autonomous"])
def profile(request):
    return request.param
