"""A session's job. It keeps a link to the server open, and carries out what comes down it."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import ShepherdError
from shepherd.domain.tokens import new_token
from shepherd.node.orders import Orders
from shepherd.node.uplink import CONNECT_TIMEOUT_S, Uplink

_RETRY_S = 0.5
_LOOK_EVERY_S = 0.25
_HAND_BACK_WITHIN_S = 20  # Nomad kills it after 30.
_MAX_FRAME_BYTES = 32 * 2**20
_CALL = msgspec.msgpack.Decoder(wire.Call)
_ORDER = msgspec.msgpack.Decoder(wire.Order)


class Job:
    def __init__(self, env: Mapping[str, str], *, only_fetches: bool) -> None:
        self._env, self._uplink, self._instance = env, Uplink(env), new_token()
        self._session_id = env[wire.SESSION_VARIABLE]
        self._key = Path(env["NOMAD_SECRETS_DIR"], wire.KEY_FILE).read_text().strip()
        self._orders = Orders(env, self._uplink, only_fetches=only_fetches)
        self._leaving, self._linked = asyncio.Event(), False
        self._tasks: set[asyncio.Task[None]] = set()
        self._said = ""

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._leaving.set)
        work = [asyncio.create_task(part) for part in (self._keep_up(), self._leave())]
        done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        await self._orders.end_agent()  # Its files stay, and the server sends a job to fetch them.
        done.pop().result()

    async def _leave(self) -> None:
        await self._leaving.wait()
        deadline = time.monotonic() + _HAND_BACK_WITHIN_S
        while (self._linked or self._orders.finished) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)

    async def _keep_up(self) -> None:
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
                    await self._converse(socket)
            except InvalidStatus as error:
                refused = error.response.status_code == 401
                self._say(f"The server answered {error.response.status_code}.")
            except ConnectionClosed as error:
                refused = bool(error.rcvd and error.rcvd.code == wire.REFUSED)
                self._say(f"The link has closed: {error}")
            except (OSError, WebSocketException) as error:
                self._say(f"Cannot reach {self._uplink.url}: {str(error) or repr(error)}")
            self._linked = False
            self._uplink.drop()
            await self._orders.close_viewers()
            if refused and not self._orders.started:  # No refusal ends an agent that is at work.
                return
            await asyncio.sleep(0 if self._orders.finished else _RETRY_S)

    async def _converse(self, socket: ClientConnection) -> None:
        async def send(news: wire.News | wire.Hello) -> None:
            await socket.send(msgspec.msgpack.encode(news))

        node = self._env[wire.NODE_VARIABLE], self._env[wire.NODE_ID_VARIABLE]
        await send(wire.Hello(wire.VERSION, self._instance, *node, *await self._orders.standing()))
        first = await asyncio.wait_for(socket.recv(decode=False), 6 * CONNECT_TIMEOUT_S)
        welcome = msgspec.msgpack.decode(_CALL.decode(first).order, type=wire.Welcome)
        self._linked = True
        self._say("Linked to the server.")
        watching = asyncio.create_task(self._watch(socket, send, welcome.heartbeat_s))
        try:
            while True:
                call = _CALL.decode(await socket.recv(decode=False))
                if call.number:
                    self._tasks.add(task := asyncio.create_task(self._answer(call, socket, send)))
                    task.add_done_callback(self._tasks.discard)
                else:
                    with suppress(ShepherdError, OSError, msgspec.DecodeError):
                        await self._orders.carry_out(_ORDER.decode(call.order), send)
        finally:
            watching.cancel()

    async def _answer(
        self,
        call: wire.Call,
        socket: ClientConnection,
        send: Callable[[wire.News], Awaitable[None]],
    ) -> None:
        value, problem = None, None
        try:
            value = await self._orders.carry_out(_ORDER.decode(call.order), send)
        except msgspec.DecodeError as error:
            problem = f"Its Shepherd does not understand the server ({error}). Upgrade it."
        except Exception as error:
            problem = str(error) if isinstance(error, ShepherdError | OSError) else repr(error)
        with suppress(ConnectionClosed):
            await send(wire.Reply(call.number, msgspec.Raw(msgspec.msgpack.encode(value)), problem))
            if self._orders.finished:
                await socket.close()

    async def _watch(
        self,
        socket: ClientConnection,
        send: Callable[[wire.News], Awaitable[None]],
        heartbeat_s: float,
    ) -> None:
        told, beat_at, pong = None, 0.0, None
        with suppress(ConnectionClosed):
            while True:
                with suppress(ShepherdError, OSError):
                    seen = await self._orders.seen(leaving=self._leaving.is_set())
                    if seen != told:
                        await send(told := seen)
                if time.monotonic() - beat_at >= heartbeat_s:
                    if pong is None or pong.done():
                        await send(told or wire.Seen())
                        beat_at, pong = time.monotonic(), asyncio.ensure_future(await socket.ping())
                    elif time.monotonic() - beat_at >= 3 * heartbeat_s:
                        socket.transport.abort()
                await asyncio.sleep(_LOOK_EVERY_S)

    def _say(self, text: str) -> None:
        """This goes to Nomad's logs, so it never holds what the server or the agent has said."""
        if text != self._said:
            print(text, file=sys.stderr, flush=True)
        self._said = text


def main(*, only_fetches: bool) -> None:
    async def run() -> None:
        await Job(os.environ, only_fetches=only_fetches).run()
        os._exit(0)  # A thread may still wait for a lock.

    asyncio.run(run())
