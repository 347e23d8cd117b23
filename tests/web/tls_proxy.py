"""Puts HTTPS in front of a server, as a user's reverse proxy or tunnel does."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def tls_proxy(url, folder):
    """Yield the HTTPS address. Its certificate is self-signed."""
    target, pem = urlsplit(url), folder / "proxy.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    def relay(request, *_):
        with (
            suppress(OSError),
            context.wrap_socket(request, server_side=True) as browser,
            socket.create_connection((target.hostname, target.port)) as upstream,
        ):
            peers = {browser: upstream, upstream: browser}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(2**16):
                peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
