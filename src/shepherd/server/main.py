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
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
import uvloop
from starlette.types import ASGIApp

from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.errors import BadInput, WrongState
from shepherd.home import Address, Home
from shepherd.providers import environment
from shepherd.server import logs, shutdown_watchdog
from shepherd.server.app import create_app
from shepherd.server.auth_middleware import AuthMiddleware
from shepherd.server.node_socket import NodeSocket
from shepherd.server.wiring import Services
from shepherd.settings import Settings
from shepherd.store import integrity
from shepherd.system import certificates, variables
from shepherd.system.files import lock_folder, take_lock

_LOOPBACK = "127.0.0.1"
_PING_EVERY_S = 45  # Each wakes a sidecar. Proxies close a silent socket after a minute.
_KEEP_ALIVE_S = 3_600  # A hook is lost if its idle connection is closed just as it is sent.
_NEW_OBJECTS_PER_COLLECTION = 5_000
_WANTED_DESCRIPTORS = (65_536, 10_240)  # macOS may refuse the first.


def serve(
    home: Home,
    settings: Settings,
    *,
    auth: bool,
    on_ready: Callable[[Address, str], None],
    on_demand: bool = False,
) -> None:
    """``on_demand`` says that a command has started this server, from some project's shell."""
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
    home.keep_spaces_out_of_workspaces()
    _allow_many_connections()
    logs.set_up(home, settings)
    if on_demand:
        _leave_project(settings)
    api, ingress = bind(settings)
    for_nodes = _bind_for_nodes(settings, auth=auth)
    tls = certificates.serving(home.ingress_key_file) if for_nodes else None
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
            services = Services(home, settings, address, operator_token=token, on_demand=on_demand)
        os.chdir(home.path)  # The folder that it was started in may be deleted.
        api_app, ingress_port = create_app(), ingress.getsockname()[1]
        api_app.state.services = services
        app: ASGIApp = AuthMiddleware(services, api_app, ingress_port)
        if settings.nomad:
            app = NodeSocket(services, app, ingress_port)
        # A uvicorn server uses TLS on all of its sockets or on none, so nodes get their own.
        servers = {_uvicorn_server(app): [api, ingress]}
        if for_nodes:
            servers[_uvicorn_server(app, tls)] = [for_nodes]
        async with services.running():
            # A full garbage collection pauses every agent's events, so leave out what is here now.
            gc.freeze()
            gc.set_threshold(_NEW_OBJECTS_PER_COLLECTION)
            _stop_on_signals(list(servers))
            home.publish(address)
            on_ready(address, f"{address.url}/#code={services.devices.new_link()['code']}")
            await asyncio.gather(*(server.serve(sockets) for server, sockets in servers.items()))
        home.address_file.unlink(missing_ok=True)

    uvloop.run(run())


def _leave_project(settings: Settings) -> None:
    """Drop the project's variables, which must not reach the agents of other projects."""
    programs = (*settings.agent_commands.values(), "git", "tmux", "bwrap")
    asked = {*settings.sandbox_env, *environment.read_by_providers(os.environ)}
    kept = variables.without_project(os.environ, asked, programs)
    os.environ.clear()
    os.environ.update(kept)


def _uvicorn_server(app: ASGIApp, tls: ssl.SSLContext | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="httptools",
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        ws="websockets-sansio",
        ws_max_size=MAX_BODY_BYTES + 1024,
        ws_per_message_deflate=False,
        ws_ping_interval=_PING_EVERY_S,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=5,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    return uvicorn.Server(config)


def _stop_on_signals(servers: list[uvicorn.Server]) -> None:
    """Shut all servers down gracefully on SIGINT, SIGTERM or SIGHUP.

    uvicorn also handles the first two, and raises the signal again once it has stopped. These
    handlers keep that from killing the process before the services have shut down.
    """

    def stop() -> None:
        shutdown_watchdog.arm()
        for server in servers:
            server.should_exit = True

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, stop)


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
    host = settings.ingress_host or url.hostname or ""
    return _listen(host, url.port or 443, "SHEPHERD_INGRESS_HOST or SHEPHERD_INGRESS_URL")


def _listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, where = candidates[0]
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
