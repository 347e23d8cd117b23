"""What the preview proxy adds to a request, for a trusted and for an autonomous session.

A service answers with 10 KB. It gets 1,000 requests through the preview, which take turns with as
many straight to the trusted session's port. This is done on one connection, and again with a new
connection for each request.
"""

import http.client
import time
from urllib.parse import urlsplit

from benchmarks.parts import figures
from tests.harness import PYTHON, Shepherd, eventually
from tests.previews.test_proxy import on_loopback
from tests.shipyard import Shipyard

REQUESTS = 1_000
APP = """
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "10000")
        self.end_headers()
        self.wfile.write(b"x" * 10_000)

    def log_message(self, *_):
        pass

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def open_preview(shepherd, profile):
    """Return the service's own port, and the preview's address and cookie."""
    session = shepherd.reaches(shepherd.start_in(profile), "idle/ready")
    shepherd.client.start_service(session["id"])
    [preview] = eventually(lambda: shepherd.client.previews(session["id"]))
    link = urlsplit(on_loopback(preview["url"]))
    connection = http.client.HTTPConnection(link.netloc)
    connection.request("GET", f"{link.path}?{link.query}")
    cookie = connection.getresponse().getheader("Set-Cookie").partition(";")[0]
    return preview["port"], (link.netloc, cookie)


def time_requests(targets, *, reconnects):
    connections = {way: http.client.HTTPConnection(target[0]) for way, target in targets.items()}
    seconds = {way: [] for way in targets}
    for _ in range(REQUESTS):
        for way, connection in connections.items():
            began = time.perf_counter()
            connection.request("GET", "/", headers={"Cookie": targets[way][1]})
            assert len(connection.getresponse().read()) == 10_000
            seconds[way].append(time.perf_counter() - began)
            if reconnects:
                connection.close()
    direct = figures.percentile_ms(seconds.pop("direct"), 50)
    how = "a new connection each" if reconnects else "one connection"
    for way, taken in seconds.items():
        added, note = figures.percentile_ms(taken, 50) - direct, f"to {direct:.2f} ms"
        figures.record(f"added by a preview, {way}, {how}, p50", added, "ms", at_most=3, note=note)


if __name__ == "__main__":
    with Shepherd() as stage:
        yard = Shipyard(stage.serve())
        yard.commit({"app.py": APP})
        yard.configure(run=f"{PYTHON} app.py")
        port, trusted = open_preview(stage, "trusted")
        ways = {"direct": (f"127.0.0.1:{port}", ""), "trusted": trusted}
        ways["autonomous"] = open_preview(stage, "autonomous")[1]
        for reconnects in (False, True):
            time_requests(ways, reconnects=reconnects)
