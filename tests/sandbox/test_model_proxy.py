"""The way to the model over TLS, which the scripted model does not speak."""

import datetime
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import httpx
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from shepherd.demo.stage import DUMMY_KEY
from shepherd.sidecar.connections import MAX_AT_ONCE
from tests.harness import eventually


def certificate_for_localhost(path, *addresses):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    day = datetime.timedelta(days=1)
    names = [x509.DNSName("localhost"), *(x509.IPAddress(ip_address(a)) for a in addresses)]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


@pytest.fixture
def model(tmp_path):
    """Streams two pieces, the second only once it is told to."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def setup(self):
            self.request = tls.wrap_socket(self.request, server_side=True)
            super().setup()

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.calls.append((self.path, self.headers["x-api-key"], self.client_address))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
            server.go_on.acquire(timeout=60)
            self.wfile.write(b"3\r\ntwo\r\n0\r\n\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.go_on = [], threading.Semaphore(0)
        server.pem = certificate_for_localhost(tmp_path / "localhost.pem")
        server.authority, server.handle_error = f"localhost:{server.server_port}", lambda *_: None
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(server.pem)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def as_the_agent(shepherd):
    session = shepherd.start_in("standard")
    shepherd.reaches(session, "idle/ready")
    inside = psutil.Process(shepherd.processes(session).child_pid).environ()
    signed = {"x-api-key": inside["ANTHROPIC_API_KEY"]}
    how = {"trust_env": False, "timeout": 30, "limits": httpx.Limits(max_connections=None)}
    return httpx.Client(base_url=inside["ANTHROPIC_BASE_URL"], headers=signed, **how)


def test_replies_stream_and_the_connection_is_kept(stage, model):
    url = f"https://{model.authority}/gateway/"
    with as_the_agent(
        stage.serve(ANTHROPIC_BASE_URL=url, NODE_EXTRA_CA_CERTS=str(model.pem))
    ) as agent:
        for _ in range(2):
            with agent.stream("POST", "/v1/messages?beta=true", content=b"x" * 3_000_000) as reply:
                pieces = reply.iter_raw()
                assert next(pieces) == b"one"
                model.go_on.release()
                assert list(pieces) == [b"two"]

    assert model.calls[0][:2] == ("/gateway/v1/messages?beta=true", DUMMY_KEY)
    assert model.calls[0] == model.calls[1]


def test_past_its_model_calls_an_agent_is_refused_until_one_ends(stage, model):
    url, most = f"https://{model.authority}", MAX_AT_ONCE["model calls"]
    shepherd = stage.serve(ANTHROPIC_BASE_URL=url, NODE_EXTRA_CA_CERTS=str(model.pem))
    with as_the_agent(shepherd) as agent, ExitStack() as stack:

        def call():
            return stack.enter_context(agent.stream("POST", "/v1/messages", content=b"x"))

        assert [call().status_code for _ in range(most + 1)] == [200] * most + [429]
        model.go_on.release()
        eventually(lambda: call().status_code, equals=200)
        model.go_on.release(most)


def test_the_key_goes_to_no_server_that_cannot_prove_its_name(stage, model):
    with as_the_agent(stage.serve(ANTHROPIC_BASE_URL=f"https://{model.authority}")) as agent:
        reply = agent.post("/v1/messages", json={})

    assert (reply.status_code, model.calls) == (502, [])
    assert "certificate" in reply.json()["error"]["message"]
