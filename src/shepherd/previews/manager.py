"""Gives each preview a port of its own on the server, and makes the links that open it."""

import asyncio
import secrets
import socket
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from shepherd.auth.devices import Devices
from shepherd.domain import events
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_responses import Preview
from shepherd.hosts.listeners import Streams
from shepherd.hosts.registry import HostRegistry
from shepherd.previews.headers import COOKIE_PREFIX
from shepherd.previews.origins import origin_of, preview_origin
from shepherd.previews.ports import bind_first_free
from shepherd.previews.proxy import SIGN_IN_PATH, Proxy
from shepherd.previews.sign_ins import Visitor
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background

_MAX_CONNECTIONS = 200  # For each preview. Anyone who reaches its port can open them.
_ANY_PORT = [0] * 10  # The system's choice may be in use on the other loopback address.


class _Open(NamedTuple):
    proxy: Proxy
    listeners: list[socket.socket]
    secret_label: str  # For its host name.


@dataclass(eq=False)
class Previews:
    """A preview keeps its port while its dev server restarts, so that its open tabs reconnect."""

    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _hosts: HostRegistry
    _sandboxes: Sandboxes
    _devices: Devices
    _settings: Settings

    def __post_init__(self) -> None:
        self._open: dict[tuple[str, int], _Open] = {}
        self._serving = self._background.runner("previews")
        self._events.on(events.SessionArchived, lambda event: self._close_all(event.session))

    def listed(
        self, session: SessionRecord, dashboard: str, device_id: str | None
    ) -> list[Preview]:
        """Return a one-time link for each port, for a browser that reaches us at ``dashboard``."""
        revoked = self._devices.revocation(device_id) if device_id else asyncio.Event()
        previews: list[Preview] = []
        for port in session.listening:
            proxy, listeners, label = self._open.get((session.id, port)) or self._start(
                session, port
            )
            origin = preview_origin(self._settings, dashboard, label, listeners[0].getsockname()[1])
            code = proxy.sign_ins.new_code(Visitor(origin, origin_of(dashboard), revoked.is_set))
            previews.append({"port": port, "url": f"{origin}{SIGN_IN_PATH}{code}"})
        return previews

    def _start(self, session: SessionRecord, port: int) -> _Open:
        def allowed_hosts() -> list[str] | None:
            is_closed = session.sandbox_profile == "autonomous"
            return self._sandboxes.allowed_hosts(session) if is_closed else None

        connect = partial(self._hosts.of(session).workspace_commands.connect, session, port)
        name = COOKIE_PREFIX + f"preview_{secrets.token_hex(4)}".encode()
        proxy = Proxy(port, name, connect, allowed_hosts)
        opened = _Open(proxy, self._bind(), secrets.token_hex(12))
        self._open[session.id, port] = opened
        self._serving.start(opened.proxy, partial(_serve, opened))
        return opened

    def _bind(self) -> list[socket.socket]:
        """If all of the allowed ports are in use, take that of a preview whose server has ended."""
        settings, sessions = self._settings, self._registry.sessions
        ports = settings.preview_port_numbers if settings.preview_ports else _ANY_PORT
        if listeners := bind_first_free(settings.host, ports):
            return listeners
        for key in self._open:
            if key[0] not in sessions or key[1] not in sessions[key[0]].listening:
                listeners = [listener.dup() for listener in self._open[key].listeners]
                self._close(key)
                return listeners
        raise WrongState(
            "All of SHEPHERD_PREVIEW_PORTS are in use. Stop a service, or widen that range."
        )

    def _close_all(self, session: SessionRecord) -> None:
        for key in [key for key in self._open if key[0] == session.id]:
            self._close(key)

    def _close(self, key: tuple[str, int]) -> None:
        self._serving.cancel(self._open.pop(key).proxy)


async def _serve(opened: _Open) -> None:
    """Serve until cancelled, and then end the open connections too."""
    connections: set[asyncio.Task[None]] = set()

    def accept(*streams: *Streams) -> None:
        if len(connections) >= _MAX_CONNECTIONS:
            streams[1].close()
            return
        connections.add(task := asyncio.create_task(opened.proxy.serve(streams)))
        task.add_done_callback(connections.discard)

    servers: list[asyncio.Server] = []
    try:
        for listener in opened.listeners:
            servers.append(await asyncio.start_server(accept, sock=listener))
        await asyncio.Future()
    finally:
        for server in servers:
            server.close()
        for task in connections:
            task.cancel()
