"""The reverse proxy for one preview. It carries HTTP/1.1, and WebSockets for hot reload."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import h11

from shepherd.domain.errors import ShepherdError
from shepherd.hosts.listeners import Streams
from shepherd.previews import headers as rules
from shepherd.previews.sign_ins import SignIns, Visitor
from shepherd.system.waiting import until_one_ends

SIGN_IN_PATH = "/.shepherd/sign-in?code="
_CHUNK_BYTES = 256 * 1024
_IDLE_S = 120
_RECHECK_S = 1
_SIGNED_OUT = "You are not signed in to this preview. Open it from the dashboard again."


class _Peer:
    def __init__(self, role: type[h11.CLIENT] | type[h11.SERVER], streams: Streams) -> None:
        self.http, (self.reader, self.writer) = h11.Connection(role), streams

    @property
    def address(self) -> str:
        if (peer := self.writer.get_extra_info("peername")) is None:
            raise ConnectionResetError
        return str(peer[0])

    async def next(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event

    async def send(self, *events: h11.Event) -> None:
        self.writer.write(b"".join(self.http.send(event) or b"" for event in events))
        await self.writer.drain()

    async def pass_body_to(self, other: "_Peer") -> None:
        while isinstance(event := await self.next(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    async def pass_bytes_to(self, other: "_Peer") -> None:
        other.writer.write(self.http.trailing_data[0])
        while data := await self.reader.read(_CHUNK_BYTES):
            other.writer.write(data)
            await other.writer.drain()

    def start_next_cycle(self) -> bool:
        """Return whether the connection can carry another request."""
        is_done = set(self.http.states.values()) == {h11.DONE}
        if is_done:
            self.http.start_next_cycle()
        return is_done


@dataclass(eq=False)
class Proxy:
    port: int  # In the workspace.
    cookie_name: bytes
    connect: Callable[[], Awaitable[Streams]]
    allowed_hosts: Callable[[], Sequence[str] | None]  # None if the workspace has an open network.
    sign_ins: SignIns = field(default_factory=SignIns)

    async def serve(self, streams: Streams) -> None:
        """Serve one of the browser's connections, through at most one connection at a time."""
        browser, upstream = _Peer(h11.SERVER, streams), list[_Peer]()
        try:
            with suppress(OSError, h11.ProtocolError):
                while True:
                    async with asyncio.timeout(_IDLE_S):
                        request = await browser.next()
                    if not isinstance(request, h11.Request):
                        return
                    await self._answer(browser, request, upstream)
                    if not browser.start_next_cycle():
                        return
        finally:
            for peer in (browser, *upstream):
                peer.writer.close()

    async def _answer(self, browser: _Peer, request: h11.Request, upstream: list[_Peer]) -> None:
        headers, target = list(request.headers), request.target.decode("latin-1")
        cookie = rules.cookie_value(headers, self.cookie_name)
        visitor = self.sign_ins.visitor(cookie, browser.address)
        if target.startswith(SIGN_IN_PATH):
            code, is_framed = target.removeprefix(SIGN_IN_PATH), rules.is_cross_site_frame(headers)
            redeemed = self.sign_ins.redeem(code, browser.address, is_cross_site_frame=is_framed)
            await self._sign_in(browser, redeemed, visitor)
        elif visitor is None:
            await _respond(browser, 401, _SIGNED_OUT)
        elif why := rules.why_refused(request.method, headers, visitor.origin):
            await _respond(browser, 403, why)
        else:
            try:
                if upstream and upstream[0].reader.at_eof():
                    upstream.pop().writer.close()
                if not upstream:
                    upstream.append(_Peer(h11.CLIENT, await self.connect()))
                exchange = self._exchange(browser, request, upstream[0], visitor)
                await until_one_ends(exchange, _until_signed_out(visitor))
            except (ShepherdError, OSError, h11.ProtocolError) as error:
                await _respond(browser, 502, f"Port {self.port} did not answer. {error}")
            if upstream and not upstream[0].start_next_cycle():
                upstream.pop().writer.close()

    async def _sign_in(
        self, browser: _Peer, redeemed: tuple[Visitor, str] | None, known: Visitor | None
    ) -> None:
        headers = [(b"location", b"/"), (b"referrer-policy", b"no-referrer")]
        if redeemed:
            visitor, secret = redeemed
            secure = "; Secure" if visitor.origin.startswith("https:") else ""
            value = f"={secret}; Path=/; HttpOnly; SameSite=Lax{secure}".encode()
            headers.append((b"set-cookie", self.cookie_name + value))
            if visitor.is_cross_site_frame:
                headers = rules.with_partitioned_cookies(headers)
        elif known is None:
            await _respond(browser, 401, f"That link is used or has expired. {_SIGNED_OUT}")
            return
        await _respond(browser, 303, "", headers)

    async def _exchange(
        self, browser: _Peer, request: h11.Request, app: _Peer, visitor: Visitor
    ) -> None:
        headers = rules.for_workspace(list(request.headers), visitor.origin, self.port)
        await app.send(h11.Request(method=request.method, target=request.target, headers=headers))
        policy = rules.content_policy(visitor.dashboard, visitor.origin, self.allowed_hosts())

        async def upload() -> None:
            await browser.pass_body_to(app)
            # The app may have answered already, and a response may stream for as long as it likes.
            while not browser.reader.at_eof():
                await asyncio.sleep(_RECHECK_S)

        async def download() -> None:
            while isinstance(head := await app.next(), h11.Response | h11.InformationalResponse):
                passed = rules.for_browser(list(head.headers), visitor.origin, self.port, policy)
                if visitor.is_cross_site_frame:
                    passed = rules.with_partitioned_cookies(passed)
                await browser.send(type(head)(status_code=head.status_code, headers=passed))
                if isinstance(head, h11.Response):
                    await app.pass_body_to(browser)
                if isinstance(head, h11.Response) or head.status_code == 101:
                    return

        await until_one_ends(upload(), download())
        if app.http.their_state is h11.SWITCHED_PROTOCOL:
            await until_one_ends(browser.pass_bytes_to(app), app.pass_bytes_to(browser))


async def _until_signed_out(visitor: Visitor) -> None:
    while not visitor.is_signed_out():
        await asyncio.sleep(_RECHECK_S)


async def _respond(
    browser: _Peer, status: int, text: str, more: rules.Headers | None = None
) -> None:
    """Answer for the proxy itself, and end the connection, whose request may be partly unread."""
    body = text.encode(errors="replace")
    headers = [
        (b"content-type", b"text/plain; charset=utf-8"),
        (b"content-length", b"%d" % len(body)),
        (b"x-content-type-options", b"nosniff"),
        (b"cache-control", b"no-store"),
        (b"connection", b"close"),
        *(more or ()),
    ]
    await browser.send(h11.Response(status_code=status, headers=headers))
    await browser.send(h11.Data(body), h11.EndOfMessage())
