"""A company's proxies and certificate authority, all on loopback."""

import base64
import datetime
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PASSWORD = "quince/p@ss"


class Authority:
    """Like many a company's, it lacks extensions that Python 3.13 demands by default."""

    def __init__(self, folder):
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        pem = serialization.Encoding.PEM

        def certificate(subject, public_key, extension):
            issuer, name = (x509.Name.from_rfc4514_string(f"CN={n}") for n in ("Company", subject))
            builder = x509.CertificateBuilder(issuer, name, public_key, 1, now - day, now + day)
            signed = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
            return signed.public_bytes(pem)

        self.file, site = folder / "company-ca.pem", folder / "company-site.pem"
        is_ca = x509.BasicConstraints(ca=True, path_length=None)
        self.file.write_bytes(certificate("Company", ca_key.public_key(), is_ca))
        names = [x509.DNSName("site.test"), x509.IPAddress(ip_address("127.0.0.1"))]
        bare = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        site.write_bytes(
            certificate("site", key.public_key(), x509.SubjectAlternativeName(names))
            + key.private_bytes(pem, *bare)
        )
        self.serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.serving.load_cert_chain(site)


@contextmanager
def company_proxy(scheme="http", *, password=PASSWORD, tls=None):
    """Yield a proxy that lists what it is `asked` for. Every host leads to 127.0.0.1."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads, server.asked, server.forbidden = True, [], set()
        server.scheme, server.password, server.tls = scheme, password, tls
        server.port = server.server_address[1]
        login = f"ann:{quote(password, '')}@" if password else ""
        server.url = f"{scheme}://{login}127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseRequestHandler):
    def handle(self):
        with suppress(OSError, IndexError):
            if self.server.scheme == "https":
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            with self.request:
                self._socks() if self.server.scheme == "socks5" else self._http()

    def _http(self):
        head = self.request.recv(65_536)
        method, target, _ = head.decode("latin-1").split(" ", 2)
        self.server.asked.append(f"{method} {target}")
        parts = urlsplit(target if "//" in target else f"//{target}")
        password = self.server.password
        if password and base64.b64encode(f"ann:{password}".encode()) not in head:
            self.request.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        elif parts.hostname in self.server.forbidden:  # Its error page repeats the request.
            self.request.sendall(b"HTTP/1.1 403 No\r\n\r\n" + head)
        elif method == "CONNECT":
            self._join(parts.port, to_client=b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            self._join(parts.port, to_site=head.replace(target.encode(), parts.path.encode(), 1))

    def _socks(self):
        client = self.request
        client.recv(64)
        client.sendall(b"\5\2")
        if not client.recv(512).endswith(self.server.password.encode()):
            client.sendall(b"\1\1")
            return
        client.sendall(b"\1\0")
        request = client.recv(512)
        port = int.from_bytes(request[-2:])
        self.server.asked.append(f"CONNECT {request[5:-2].decode()}:{port}")
        self._join(port, to_client=b"\5\0\0\1" + bytes(6))

    def _join(self, port, to_client=b"", to_site=b""):
        with socket.create_connection(("127.0.0.1", port)) as site:
            self.request.sendall(to_client)
            site.sendall(to_site)
            other = {site: self.request, self.request: site}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(65_536)):
                        return
                    other[source].sendall(data)
