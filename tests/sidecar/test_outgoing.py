"""Connections through each kind of proxy, and the allowlist behind one."""

import asyncio
import os
import socket
import threading
from contextlib import suppress

import httpx
import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from shepherd import Client
from shepherd.client.errors import ServerUnreachable
from shepherd.client.stream import socket_options
from shepherd.domain.errors import ShepherdError
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.dialer import Dialer
from shepherd.sidecar.egress import Egress
from shepherd.sidecar.peers import Peer
from shepherd.sidecar.spool import Spool
from shepherd.system import proxies
from shepherd.system.http_transports import AsyncTransport
from tests.sandbox.company_network import Authority, company_proxy

PUBLIC = "8.8.8.8"  # Only the test's proxy is told of it, and that connects to loopback.
DNS = {"inner.test": ["10.0.0.5"], "mixed.test": [PUBLIC, "10.0.0.5"], "a.wild.test": [PUBLIC]}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Answer lookups from `DNS`, and fail any connection that would leave this machine."""
    real_connect = socket.socket.connect

    def look_up(host, port, *_, **__):
        addresses = ["127.0.0.1"] if host in ("localhost", "127.0.0.1") else DNS.get(host)
        if not addresses:
            raise socket.gaierror("no such name")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (a, port)) for a in addresses]

    def connect_to_loopback(self, address):
        assert address[0] == "127.0.0.1"
        return real_connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", connect_to_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def start_site(tls):
    """Return a server that answers a GET with JSON, and greets a WebSocket."""

    def answer(connection, request):
        return None if "Upgrade" in request.headers else connection.respond(200, '{"ok": true}')

    # The threaded client of `websockets` can stall if a session ticket arrives while it sends.
    if tls:
        tls.num_tickets = 0
    server = serve(lambda ws: ws.send("hello"), "127.0.0.1", 0, ssl=tls, process_request=answer)
    threading.Thread(target=server.serve_forever).start()
    return server


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_every_client_takes_the_proxy_and_the_companys_authority(scheme, authority, monkeypatch):
    async def from_the_sidecar(via):
        dialer = Dialer([str(authority.file)], [via])
        reader, writer = await dialer.open("site.test", port, via, tls=True)
        writer.write(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n")
        status = await reader.readline()
        writer.transport.abort()
        return status

    async def from_the_server():
        async with httpx.AsyncClient(transport=AsyncTransport()) as http:
            return (await http.get(url)).json()

    with (
        start_site(authority.serving) as site,
        company_proxy(scheme, tls=authority.serving) as proxy,
    ):
        port = site.socket.getsockname()[1]
        url, address = f"https://site.test:{port}", f"wss://site.test:{port}"
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(authority.file))

        assert b"200" in asyncio.run(from_the_sidecar(proxies.parse(proxy.url)))
        assert asyncio.run(from_the_server()) == {"ok": True}
        with connect(address, **socket_options(url)) as stream:
            assert stream.recv() == "hello"
        for host in ("site.test", "127.0.0.1"):
            with Client(f"https://{host}:{port}", "token") as client:
                assert client.health()
        assert proxy.asked == [f"CONNECT site.test:{port}"] * 4

        wrong = proxy.url.replace("quince", "medlar")
        with pytest.raises(OSError, match=f"the proxy {scheme}"):
            asyncio.run(from_the_sidecar(proxies.parse(wrong)))
        monkeypatch.setenv("HTTPS_PROXY", wrong)
        with pytest.raises(ServerUnreachable, match=f"the proxy {scheme}") as caught:
            Client(url, "token").call("GET", "/")
        assert "medlar" not in str(caught.value)

        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
        with pytest.raises(ServerUnreachable, match="CERTIFICATE_VERIFY_FAILED"):
            Client(url, "token").call("GET", "/")


def fetch(tmp_path, proxy, allowed, authority):
    """Send a plain request through an agent's allowlist. Return the reply, or the refusal."""

    async def exchange():
        spool = Spool(tmp_path / "spool")
        egress = Egress(allowed, {"ALL_PROXY": proxy.url}, Dialer([], []), spool, Admission(spool))
        agent, sidecar = socket.socketpair()
        with agent:
            agent.sendall(f"GET http://{authority}/ HTTP/1.1\r\nHost: other.test\r\n\r\n".encode())
            client = Peer(*await asyncio.open_connection(sock=sidecar), is_client=True)
            try:
                with suppress(ConnectionError):
                    await egress.serve(client, await client.next_event())
                return agent.recv(65_536, socket.MSG_DONTWAIT).decode()
            except ShepherdError as error:
                return str(error)
            finally:
                client.writer.close()

    return asyncio.run(exchange())


def test_the_proxy_is_no_way_past_the_allowlist(tmp_path):
    with start_site(None) as site, company_proxy() as proxy:
        port = site.socket.getsockname()[1]
        allowed = [f"{host}:*" for host in ("site.test", *DNS, "*.wild.test", "localhost")]
        allowed.remove("a.wild.test:*")

        def reply(host, port=port, also=()):
            return fetch(tmp_path, proxy, [*allowed, *also], f"{host}:{port}")

        assert "is not on this sandbox's allowlist" in reply("other.test")
        assert "private address 10.0.0.5" in reply("inner.test")
        assert "private address 10.0.0.5" in reply("mixed.test")
        assert "listed in full" in reply("unknown.wild.test")
        assert "it is the user's proxy" in reply("localhost", proxy.port, ["127.0.0.1:*"])
        assert '"ok"' in reply("localhost", also=["127.0.0.1:*"])
        assert proxy.asked == []

        assert '"ok"' in reply("site.test")
        assert '"ok"' in reply("a.wild.test")
        assert proxy.asked == [f"CONNECT site.test:{port}", f"CONNECT {PUBLIC}:{port}"]

        proxy.forbidden = {"site.test", PUBLIC}
        assert reply("site.test").endswith(f"the proxy http://127.0.0.1:{proxy.port} answered 403")
        assert "listed in full" in reply("a.wild.test")


def test_plain_http_needs_no_tunnel_if_the_proxy_has_no_password(tmp_path):
    with start_site(None) as site, company_proxy(password="") as proxy:
        authority = f"site.test:{site.socket.getsockname()[1]}"

        assert '"ok"' in fetch(tmp_path, proxy, [authority], authority)
        assert proxy.asked == [f"GET http://{authority}/"]
