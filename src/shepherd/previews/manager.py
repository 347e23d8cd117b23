"""Gives each preview a port of its own on the server, and makes the links that open it."""

import asyncio
import errno
import secrets
import socket
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from shepherd.auth.devices import Devices
from shepherd.domain import events
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.workspace_responses import Preview
from shepherd.hosts.listeners import Streams
from shepherd.hosts.registry import HostRegistry
from shepherd.previews.headers import COOKIE_PREFIX, origin_of
from shepherd.previews.proxy import SIGN_IN_PATH, Proxy
from shepherd.previews.sign_ins import Visitor
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background

_MAX_CONNECTIONS = 200  # For each preview. Anyone who reaches its port can open them.


class _Open(NamedTuple):
    proxy: Proxy
    listener: socket.socket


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
            proxy, listener = self._open.get((session.id, port)) or self._start(session, port)
            origin = self._origin(dashboard, listener.getsockname()[1])
            code = proxy.sign_ins.new_code(Visitor(origin, origin_of(dashboard), revoked.is_set))
            previews.append({"port": port, "url": f"{origin}{SIGN_IN_PATH}{code}"})
        return previews

    def _origin(self, dashboard: str, own_port: int) -> str:
        if template := self._settings.preview_url:
            return origin_of(template.replace("{port}", str(own_port)))
        host = urlsplit(dashboard).hostname or ""
        return origin_of(f"http://{f'[{host}]' if ':' in host else host}:{own_port}")

    def _start(self, session: SessionRecord, port: int) -> _Open:
        def allowed_hosts() -> list[str] | None:
            is_closed = session.sandbox_profile == "autonomous"
            return self._sandboxes.allowed_hosts(session) if is_closed else None

        connect = partial(self._hosts.of(session).workspace_commands.connect, session, port)
        name = COOKIE_PREFIX + f"preview_{secrets.token_hex(4)}".encode()
        opened = _Open(Proxy(port, name, connect, allowed_hosts), self._bind())
        self._open[session.id, port] = opened
        self._serving.start(opened.proxy, partial(_serve, opened))
        return opened

    def _bind(self) -> socket.socket:
        """If all of the allowed ports are in use, take that of a preview whose server has ended."""
        host, sessions = self._settings.host, self._registry.sessions
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        for own_port in self._settings.preview_port_numbers:
            try:
                return socket.create_server((host, own_port), family=family)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        for key in self._open:
            if key[0] not in sessions or key[1] not in sessions[key[0]].listening:
                listener = self._open[key].listener.dup()
                self._close(key)
                return listener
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

    server = await asyncio.start_server(accept, sock=opened.listener)
    try:
        await asyncio.Future()
    finally:
        server.close()
        for task in connections:
            task.cancel()
