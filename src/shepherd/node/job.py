"""A session's Nomad job. It keeps a WebSocket to the server open and executes its commands."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import ShepherdError
from shepherd.domain.tokens import new_token
from shepherd.node.orders import Orders, Send
from shepherd.node.uplink import CONNECT_TIMEOUT_S, Uplink
from shepherd.providers import registry as providers
from shepherd.system.waiting import until_one_ends

_RETRY_S = 0.5
_POLL_INTERVAL_S = 0.25
_SHUTDOWN_TIMEOUT_S = 20  # Nomad kills the job 30 s after it asks it to stop.
_MAX_FRAME_BYTES = 32 * 2**20
_CALL = msgspec.msgpack.Decoder(wire.Call)
_ORDER = msgspec.msgpack.Decoder(wire.Order)


class Job:
    def __init__(self, env: Mapping[str, str], *, only_fetches: bool) -> None:
        self._env, self._uplink, self._instance = env, Uplink(env), new_token()
        self._session_id = env[wire.SESSION_VARIABLE]
        self._key = Path(env["NOMAD_SECRETS_DIR"], wire.KEY_FILE).read_text().strip()
        self._orders = Orders(env, self._uplink, only_fetches=only_fetches)
        self._shutting_down, self._connected = asyncio.Event(), False
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_logged = ""

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._shutting_down.set)
        try:
            await until_one_ends(self._stay_connected(), self._wait_for_shutdown())
        finally:  # The agent's files stay, and the server sends another job to fetch them.
            await self._orders.end_agent()

    async def _wait_for_shutdown(self) -> None:
        await self._shutting_down.wait()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_S
        while (self._connected or self._orders.finished) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)

    async def _stay_connected(self) -> None:
        url = f"ws{self._uplink.url.removeprefix('http')}/api/sessions/{self._session_id}/node"
        while not self._orders.finished:
            refused = False
            try:
                async with connect(
                    url,
                    ssl=self._uplink.tls,
                    additional_headers={"Authorization": f"Bearer {self._key}"},
                    open_timeout=CONNECT_TIMEOUT_S,
                    close_timeout=1,
                    ping_interval=None,
                    max_size=_MAX_FRAME_BYTES,
                    compression=None,
                    proxy=None,
                ) as socket:
                    await self._serve_connection(socket)
            except InvalidStatus as error:
                refused = error.response.status_code == 401
                self._log(f"The server answered {error.response.status_code}.")
            except ConnectionClosed as error:
                refused = bool(error.rcvd and error.rcvd.code == wire.REFUSED)
                self._log(f"The link has closed: {error}")
            except (OSError, WebSocketException) as error:
                self._log(f"Cannot reach {self._uplink.url}: {str(error) or repr(error)}")
            self._connected = False
            self._uplink.disable_proxy()
            await self._orders.close_viewers()
            # A running agent is never stopped just because the server rejects the connection.
            if refused and not self._orders.started:
                return
            await asyncio.sleep(0 if self._orders.finished else _RETRY_S)

    async def _serve_connection(self, socket: ClientConnection) -> None:
        async def send(news: wire.News | wire.Hello) -> None:
            await socket.send(msgspec.msgpack.encode(news))

        node = self._env[wire.NODE_VARIABLE], self._env[wire.NODE_ID_VARIABLE]
        state, known = await self._orders.run_state(), list(providers.BUILT_IN)
        await send(wire.Hello(wire.VERSION, self._instance, *node, *state, known, True, True))
        first = await asyncio.wait_for(socket.recv(decode=False), 6 * CONNECT_TIMEOUT_S)
        welcome = msgspec.msgpack.decode(_CALL.decode(first).order, type=wire.Welcome)
        self._connected = True
        self._log("Linked to the server.")
        watching = asyncio.create_task(self._report_status(socket, send, welcome.heartbeat_s))
        try:
            while True:
                call = _CALL.decode(await socket.recv(decode=False))
                if call.number:
                    task = asyncio.create_task(self._handle_call(call, socket, send))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
                else:
                    with suppress(ShepherdError, OSError, msgspec.DecodeError):
                        await self._orders.execute(_ORDER.decode(call.order), send)
        finally:
            watching.cancel()

    async def _handle_call(self, call: wire.Call, socket: ClientConnection, send: Send) -> None:
        value, problem = None, None
        try:
            value = await self._orders.execute(_ORDER.decode(call.order), send)
        except msgspec.DecodeError as error:
            problem = f"Its Shepherd does not understand the server ({error}). Upgrade it."
        except Exception as error:
            problem = str(error) if isinstance(error, ShepherdError | OSError) else repr(error)
        with suppress(ConnectionClosed):
            await send(wire.Reply(call.number, msgspec.Raw(msgspec.msgpack.encode(value)), problem))
            if self._orders.finished:
                await socket.close()

    async def _report_status(
        self, socket: ClientConnection, send: Send, heartbeat_s: float
    ) -> None:
        last_sent, beat_at, pong = None, 0.0, None
        with suppress(ConnectionClosed):
            while True:
                with suppress(ShepherdError, OSError):
                    seen = await self._orders.seen(leaving=self._shutting_down.is_set())
                    if seen != last_sent:
                        await send(last_sent := seen)
                if time.monotonic() - beat_at >= heartbeat_s:
                    if pong is None or pong.done():
                        await send(last_sent or wire.Seen())
                        beat_at, pong = time.monotonic(), asyncio.ensure_future(await socket.ping())
                    elif time.monotonic() - beat_at >= 3 * heartbeat_s:
                        socket.transport.abort()
                await asyncio.sleep(_POLL_INTERVAL_S)

    def _log(self, text: str) -> None:
        """Write to Nomad's logs. The text must never include data from the server or the agent."""
        if text != self._last_logged:
            print(text, file=sys.stderr, flush=True)
        self._last_logged = text


def main(*, only_fetches: bool) -> None:
    async def run() -> None:
        await Job(os.environ, only_fetches=only_fetches).run()
        os._exit(0)  # A thread may still wait for a lock.

    asyncio.run(run())
