"""Passes a sandboxed agent's model calls on, with the real key in place of its placeholder."""

import asyncio
import hmac
import re
import ssl
from urllib.parse import urlsplit

import h11
import msgspec

from shepherd.domain.errors import Unauthorized
from shepherd.domain.launch import SandboxSpec, placeholder_key
from shepherd.sidecar.dialer import Dialer
from shepherd.sidecar.peers import Peer, forwarded_headers, relay
from shepherd.system.proxies import Proxy

_CONNECT_TIMEOUT_S = 30
_KEY_HEADERS = (b"authorization", b"x-api-key")


class ModelProxy:
    def __init__(
        self, sandbox: SandboxSpec, session_token: str, dialer: Dialer, via: Proxy | None
    ) -> None:
        self._url, self._dialer, self._via = urlsplit(sandbox.model_url), dialer, via
        self._real = [
            (name.encode(), value.encode()) for name, value in sandbox.model_headers.items()
        ]
        self._placeholder = placeholder_key(session_token).encode()
        self._routes = re.compile(sandbox.model_routes.encode())
        self._idle: list[Peer] = []  # Kept open, since a TLS handshake costs round trips.

    def takes(self, request: h11.Request) -> bool:
        return bool(self._routes.fullmatch(request.method + b" " + request.target))

    async def serve(self, client: Peer, request: h11.Request) -> None:
        """Serve a request whose route is one of the model's. No redirect is ever followed."""
        offered = (v.removeprefix(b"Bearer ") for k, v in request.headers if k in _KEY_HEADERS)
        if not any(hmac.compare_digest(key, self._placeholder) for key in offered):
            raise Unauthorized("Send this agent's own placeholder key.")
        replaced = [*_KEY_HEADERS, *(name for name, _ in self._real)]
        host = self._url.netloc.rpartition("@")[2].encode()
        onward = h11.Request(
            method=request.method,
            target=self._url.path.rstrip("/").encode() + request.target,
            headers=[(b"host", host), *forwarded_headers(request.headers, replaced), *self._real],
        )
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                upstream = await self._connection()
        except (OSError, h11.ProtocolError) as error:
            why = str(error) or "timed out"
            if isinstance(error, ssl.SSLCertVerificationError):
                why += ". If your company has its own authority, set NODE_EXTRA_CA_CERTS"
            words = f"Shepherd could not reach the model at {host.decode()}: {why}"
            body = {"type": "error", "error": {"type": "api_error", "message": words}}
            await client.respond(502, msgspec.json.encode(body))
            return
        try:
            await relay(client, upstream, onward)
        finally:
            if upstream.start_next():
                self._idle.append(upstream)
            else:
                upstream.writer.close()

    async def _connection(self) -> Peer:
        while self._idle:
            peer = self._idle.pop()
            if not peer.reader.at_eof() and not peer.writer.is_closing():
                return peer
            peer.writer.close()
        tls = self._url.scheme == "https"
        host, port = self._url.hostname or "", self._url.port or (443 if tls else 80)
        return Peer(*await self._dialer.open(host, port, self._via, tls=tls), is_client=False)
