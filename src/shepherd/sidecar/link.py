"""The sidecar's WebSocket to the server. It sends spooled records and receives orders."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import wsproto
from wsproto import events
from wsproto.utilities import ProtocolError

from shepherd.domain.launch import LaunchSpec
from shepherd.domain.orders import Interrupt, Send
from shepherd.home import Home
from shepherd.sidecar import wire
from shepherd.sidecar.approval import ApprovalGate
from shepherd.sidecar.dialer import Dialer
from shepherd.sidecar.egress import Egress
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.spool import Spool
from shepherd.system import proxies, trust_store

_RETRY_S = 0.5
_BATCH_BYTES = 256 * 1024
# How long a request that nobody can see may wait for a silent server.
_HIDDEN_HOLD_TIMEOUT_S = 10


class Link:
    def __init__(
        self,
        spec: LaunchSpec,
        spool: Spool,
        holds: Holds,
        egress: Egress | None,
        gate: ApprovalGate | None,
    ) -> None:
        self._spec, self._spool, self._holds, self._egress = spec, spool, holds, egress
        self._gate = gate
        self.on_order: Callable[[Send | Interrupt], None] = lambda _: None
        # Only a remote server is reached through a proxy, and only over TLS, which hides the token.
        remote = spec.ingress_url or ""
        self._via = proxies.for_url(spec.env, remote) if remote.startswith("https:") else None
        self._dialer = Dialer(trust_store.paths(spec.env), [self._via])
        self._socket = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        self._writer: asyncio.StreamWriter | None = None
        self._received_at = 0.0
        self.connected = False

    async def stay_connected(self) -> None:
        """Connect to the server, and reconnect whenever the connection ends."""
        while True:
            url = self.ingress_url()
            with suppress(OSError, EOFError, ProtocolError):
                if url:
                    await self._run_connection(url)
            await asyncio.sleep(_RETRY_S)

    async def watch_for_outage(self) -> None:
        """While the server is down or frozen, sync the spool and time out hidden requests."""
        while True:
            await self._spool.pending.wait()
            since = time.monotonic()
            while self._spool.stored < self._spool.last or self._holds.hidden:
                await asyncio.sleep(1)
                await self._spool.sync()
                if time.monotonic() - max(since, self._received_at) > _HIDDEN_HOLD_TIMEOUT_S:
                    for number in self._holds.hidden:
                        self._holds.respond(number, None)
                elif self.connected and self._holds.hidden:
                    with suppress(ProtocolError):
                        self._send(events.Ping())
            self._spool.pending.clear()

    def ingress_url(self) -> str | None:
        address = Home(Path(self._spec.home)).address() if self._spec.home else None
        return address.ingress_url if address else self._spec.ingress_url

    async def _run_connection(self, url: str) -> None:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        host, port = parts.hostname or "", parts.port or (443 if secure else 80)
        reader, self._writer = await self._dialer.open(host, port, self._via, tls=secure)
        self._socket = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        forwarding: asyncio.Task[None] | None = None
        try:
            authorization = (b"authorization", f"Bearer {self._spec.token}".encode())
            path = f"{parts.path.rstrip('/')}/api/sessions/{self._spec.session_id}/link"
            self._send(events.Request(parts.netloc, path, extra_headers=[authorization]))
            text = ""
            while data := await reader.read(65_536):
                self._received_at = time.monotonic()
                self._socket.receive_data(data)
                for event in self._socket.events():
                    match event:
                        case events.AcceptConnection():
                            hello = wire.Hello(
                                wire.LINK_VERSION,
                                self._spec.run,
                                self._holds.numbers,
                                self._spec.link_key,
                            )
                            self._send(events.TextMessage(msgspec.json.encode(hello).decode()))
                            self.connected = True
                            forwarding = asyncio.create_task(self._forward(self._writer))
                        case events.TextMessage():
                            text += event.data
                            if event.message_finished:
                                self._handle_order(text)
                                text = ""
                        case events.Ping():
                            self._send(event.response())
                        case events.CloseConnection() | events.RejectConnection():
                            return
        finally:
            self.connected = False
            if forwarding:
                forwarding.cancel()
            self._writer.transport.abort()

    async def _forward(self, writer: asyncio.StreamWriter) -> None:
        """Send all that is not known to be stored. The server skips what it already has."""
        sent = 0
        with suppress(OSError, ProtocolError):
            while True:
                self._spool.grown.clear()
                while max(sent, self._spool.stored) < self._spool.last:
                    sent, data = self._spool.read_after(sent, _BATCH_BYTES)
                    # Send fragments, so that masking a large record never delays a hook.
                    for start in range(0, len(data), _BATCH_BYTES):
                        end = start + _BATCH_BYTES
                        last = end >= len(data)
                        self._send(events.BytesMessage(data[start:end], message_finished=last))
                        await writer.drain()
                        await asyncio.sleep(0)
                await self._spool.grown.wait()

    def _handle_order(self, text: str) -> None:
        try:
            order = msgspec.json.decode(text, type=wire.Order)
        except msgspec.DecodeError:
            return  # It is an order that only a newer sidecar knows.
        match order:
            case wire.Stored():
                self._spool.delete_up_to(order.seq)
            case wire.Respond():
                self._holds.respond(order.hold, order.response)
            case wire.Approval() if self._gate:
                self._gate.update(order)
            case Send() | Interrupt():
                self.on_order(order)
            case wire.Allow() if self._egress:
                self._egress.allowed = order.hosts

    def _send(self, event: events.Event) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(self._socket.send(event))
