"""An autonomous agent's connections: logged, and allowed with one answer when refused."""

import msgspec

from shepherd.domain import observations as seen
from shepherd.domain.allowlist import Endpoint, allows
from shepherd.domain.responses import Event
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.sandbox.profiles import Sandboxes
from shepherd.sessions.registry import SessionRegistry
from shepherd.sidecar import wire
from shepherd.system.clock import now_ms


class Network:
    def __init__(self, registry: SessionRegistry, sandboxes: Sandboxes) -> None:
        self._registry, self._sandboxes = registry, sandboxes

    def connection_seen(self, session: SessionRecord, made: wire.Connection, at: int) -> None:
        asked_for = Endpoint(made.host, made.port)
        why = f" (private address {made.private_address})" if made.private_address else ""
        why = f" ({made.error})" if made.error else why
        details = {"host": made.host, "port": made.port, "result": made.result}
        event: Event = {
            "seq": session.event_count + 1,
            "event": "Connection",
            "sessionId": session.state.claude_session_id or "",
            "receivedAt": at,
            "status": "ok" if made.result == "allowed" else "error",
            "summary": f"{asked_for} {made.result}{why}",
            "payload": details,
        }
        self._registry.record_event(session, at, msgspec.json.encode(event))
        # A private address needs an answer of its own, whatever name leads to it.
        needed = Endpoint(made.private_address or made.host, made.port)
        if made.result == "refused" and not allows(self._sandboxes.allowed_hosts(session), needed):
            via = made.host if made.private_address else None
            self._registry.observe(session, seen.HostRefused(at=at, endpoint=needed, via=via))

    async def decide(self, session: SessionRecord, request: OpenRequest, *, allow: bool) -> None:
        if allow:
            session.allowed_hosts = [*session.allowed_hosts, request.digest]
        self._registry.observe(session, seen.HostDecided(at=now_ms(), request_id=request.id))
        await self._registry.db.committed()
        self.send_allowlist(session)

    def send_allowlist(self, session: SessionRecord) -> None:
        if session.sandbox_profile == "autonomous":
            order = wire.Allow(self._sandboxes.allowed_hosts(session))
            self._registry.links.send(session.id, order)
