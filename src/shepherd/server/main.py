"""Runs the server: locks the state folder, binds both ports and serves until told to stop."""

import asyncio
import errno
import gc
import ipaddress
import os
import resource
import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import cast
from urllib.parse import urlsplit

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from shepherd.domain.errors import BadInput, WrongState
from shepherd.home import Address, Home
from shepherd.providers.claude.hooks import MAX_BODY_BYTES
from shepherd.server import logs, shutdown_watchdog
from shepherd.server.app import create_app
from shepherd.server.auth_middleware import AuthMiddleware
from shepherd.server.hook_lane import Lanes
from shepherd.server.node_socket import NodeSocket
from shepherd.server.wiring import Services
from shepherd.settings import Settings
from shepherd.store import integrity
from shepherd.system import certificates
from shepherd.system.files import lock_folder, take_lock

_LOOPBACK = "127.0.0.1"
_PING_EVERY_S = 45  # Each wakes a sidecar. Proxies close a silent socket after a minute.
_NEW_OBJECTS_PER_SEARCH = 5_000
_WANTED_DESCRIPTORS = (65_536, 10_240)  # macOS may refuse the first.


def serve(
    home: Home, settings: Settings, *, auth: bool, on_ready: Callable[[Address, str], None]
) -> None:
    if not auth and not _is_loopback(settings.host):
        raise BadInput(
            f"--no-auth would let anyone who can reach {settings.host} run commands as you. "
            "Leave it out, or set SHEPHERD_HOST to 127.0.0.1."
        )
    home.create()
    # The folder is locked too, because the lock file may be removed while a server runs.
    if not lock_folder(home.path) or take_lock(home.lock_file) is None:
        running = home.address()
        where = f" at {running.url} (process {running.pid})" if running else ""
        raise WrongState(
            f"A server already runs on {home.path}{where}. "
            "End it with `shepherd stop`, or set another SHEPHERD_HOME."
        )
    home.address_file.unlink(missing_ok=True)
    _allow_many_connections()
    logs.set_up(home, settings)
    api, ingress = bind(settings)
    for_nodes = _bind_for_nodes(settings, auth=auth)
    with_tls = (for_nodes, certificates.serving(home.ingress_key_file)) if for_nodes else None
    if for_nodes and settings.ingress_url:
        settings = settings.model_copy(
            update={"allowed_hosts": [*settings.allowed_hosts, settings.ingress_url]}
        )
    token = None
    if auth:
        token = settings.token.get_secret_value() if settings.token else home.ensure_token()
    address = Address(os.getpid(), _url(api), _url(ingress), auth)

    async def run() -> None:
        with integrity.guarding(home.database, has_been_used=any(home.runs.iterdir())):
            services = Services(home, settings, address, operator_token=token)
        os.chdir(home.path)  # The folder that it was started in may be deleted.
        app = create_app()
        app.state.services = services
        gate = AuthMiddleware(services, app, ingress.getsockname()[1])
        config = uvicorn.Config(
            NodeSocket(services, gate, ingress.getsockname()[1]) if settings.nomad else gate,
            http=cast(type[asyncio.Protocol], Lanes(gate, services.ingest, services.db)),
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="websockets-sansio",
            ws_max_size=MAX_BODY_BYTES + 1024,
            ws_per_message_deflate=False,
            ws_ping_interval=_PING_EVERY_S,
            date_header=False,
            timeout_graceful_shutdown=5,
        )
        async with services.running():
            # What is here by now stays, and searching it for garbage would stall every agent.
            gc.freeze()
            gc.set_threshold(_NEW_OBJECTS_PER_SEARCH)
            home.publish(address)
            on_ready(address, f"{address.url}/#code={services.devices.new_link()['code']}")
            server = _Server(config)
            server.with_tls = with_tls
            await server.serve([api, ingress])
        home.address_file.unlink(missing_ok=True)

    uvloop.run(run())


class _Server(uvicorn.Server):
    with_tls: tuple[socket.socket, ssl.SSLContext] | None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn gives TLS to all of its sockets or to none, so the nodes' is added here."""
        await super().startup(sockets)
        if self.with_tls:
            (listener, tls), loop = self.with_tls, asyncio.get_running_loop()
            protocol = partial(HttpToolsProtocol, self.config, self.server_state, {})
            self.servers.append(
                await loop.create_server(protocol, sock=listener, ssl=tls, backlog=2048)
            )

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to look at a flag and the clock."""
        await self._told_to_exit.wait()
        shutdown_watchdog.arm()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self._told_to_exit.set()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Stop in good order. uvicorn's own handler raises the signal again, which would not."""
        self._told_to_exit = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # nohup
                asyncio.get_running_loop().add_signal_handler(
                    number, self.handle_exit, number, None
                )
        yield


def _allow_many_connections() -> None:
    """Each agent has a link, and the usual limit is 1,024 descriptors, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED_DESCRIPTORS:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return


def bind(settings: Settings) -> tuple[socket.socket, socket.socket]:
    """Return the sockets of the API and of the ingress, which is for this machine only."""
    if settings.port and settings.port == settings.ingress_port:
        raise BadInput("SHEPHERD_AGENT_INGRESS_PORT is the API's own port. Choose another.")
    return (
        _listen(settings.host, settings.port, "SHEPHERD_PORT"),
        _listen(_LOOPBACK, settings.ingress_port, "SHEPHERD_AGENT_INGRESS_PORT"),
    )


def _bind_for_nodes(settings: Settings, *, auth: bool) -> socket.socket | None:
    """Return the socket on which the ingress speaks TLS, unless all nodes are this machine."""
    if not settings.nomad:
        return None
    if settings.ingress_url is None:
        raise BadInput(
            "SHEPHERD_NOMAD needs SHEPHERD_INGRESS_URL, where nodes reach this server. "
            f"Set it like https://10.0.0.5:{settings.ingress_port or 7331}."
        )
    url = urlsplit(settings.ingress_url)
    if url.scheme == "http" and _is_loopback(url.hostname or ""):
        return None
    if url.scheme == "http":
        raise BadInput(
            "The model key and your code go to nodes, so SHEPHERD_INGRESS_URL must start with "
            "https:// unless it is on loopback. Shepherd makes the certificate itself."
        )
    if not auth:
        raise BadInput(
            "--no-auth is for this machine alone. Leave it out, or unset SHEPHERD_NOMAD."
        )
    host, remedy = (
        settings.ingress_host or url.hostname or "",
        "SHEPHERD_INGRESS_HOST or SHEPHERD_INGRESS_URL",
    )
    return _listen(host, url.port or 443, remedy)


def _listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        family, kind, protocol, _, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[
            0
        ]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        listener.bind(where)
        listener.listen(2048)
    except (OSError, OverflowError, UnicodeError) as error:
        taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        raise BadInput(
            f"Port {port} on {host} is already in use. End what uses it, or set {setting}."
            if taken
            else f"Cannot listen on {host} port {port}: {error}. Check SHEPHERD_HOST and {setting}."
        ) from None
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
