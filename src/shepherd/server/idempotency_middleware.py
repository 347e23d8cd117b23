"""The `Idempotency-Key` header, on the routes that create a session, a task or a message."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shepherd.domain import checklist
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.responses import Json
from shepherd.domain.tokens import token_hash
from shepherd.server.request_body import replay
from shepherd.server.wiring import Services
from shepherd.sessions.idempotency import Idempotency
from shepherd.store.idempotency import Answer

_KEY_PATTERN = r"^[ -~]{1,255}$"
HEADER_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "required": False,
    "description": "For 24 hours, a repeat with the same key and body gets the first answer.",
    "schema": {"type": "string", "pattern": _KEY_PATTERN},
}


async def _session(services: Services, ids: list[str], _: Json) -> object:
    registry = services.registry
    async with registry.lifecycle[ids[0]]:
        if (session := registry.sessions.get(ids[0])) and session.preparing:
            await services.sessions.recover_start(session)
    if session is None or session.id not in registry.sessions:
        return None
    if session.workspace is None:
        auth = services.operator_token is not None
        return await services.sessions.describe_external(
            session, "", services.ingress_url, auth=auth
        )
    return registry.response(session)


async def _attempts(services: Services, ids: list[str], body: Json) -> object:
    """A crash may have cut the start short, and the answer then lists only those that run."""
    alive = [key for key in ids if await _session(services, [key], body)]
    sessions = [s for key in alive if not (s := services.registry.sessions[key]).archived_at]
    if not (sessions and sessions[0].attempt):
        return None
    return {"id": sessions[0].attempt.group, "sessionIds": [session.id for session in sessions]}


async def _task(services: Services, ids: list[str], _: Json) -> object:
    return services.backlog.get(ids[0]).response()


async def _schedule(services: Services, ids: list[str], _: Json) -> object:
    return services.schedules.response(services.schedules.get(ids[0]))


async def _checklist(services: Services, ids: list[str], body: Json) -> object:
    tasks = [services.backlog.get(task_id).response() for task_id in ids]
    return {"tasks": tasks, "skipped": checklist.parse(body["text"])[1]}


async def _message(_services: Services, ids: list[str], _: Json) -> object:
    return {"ok": True, "messageId": ids[0]}


async def _broadcast(services: Services, ids: list[str], body: Json) -> object:
    asked = set(body["ids"])
    sessions = filter(None, map(services.registry.sessions.get, asked))
    states = [m["state"] for s in sessions for m in services.outbox.listed(s) if m["id"] in ids]
    delivered, queued = states.count("delivered"), states.count("queued")
    return {
        "delivered": delivered,
        "queued": queued,
        "failed": len(states) - delivered - queued,
        "offline": len(asked) - len(states),
        "total": len(asked),
    }


class _Route(NamedTuple):
    status: int
    # Rebuilds a response that was never stored, from the created ids and the request's body.
    rebuild: Callable[[Services, list[str], Json], Awaitable[object]]


KEYED_ROUTES = {
    "/api/sessions": _Route(201, _session),
    "/api/attempts": _Route(201, _attempts),
    "/api/sessions/{id}/fork": _Route(201, _session),
    "/api/backlog": _Route(201, _task),
    "/api/backlog/checklist": _Route(201, _checklist),
    "/api/schedules": _Route(201, _schedule),
    "/api/schedules/{id}/run": _Route(201, _task),
    "/api/broadcast": _Route(200, _broadcast),
    "/api/sessions/{id}/reply": _Route(200, _message),
    "/api/sessions/{id}/comments": _Route(200, _message),
    "/api/sessions/{id}/collisions/tell": _Route(200, _message),
    "/api/sessions/{id}/review/send": _Route(200, _message),
    "/api/sessions/{id}/verify/send": _Route(200, _message),
    "/api/sessions/{id}/pr/send": _Route(200, _message),
}
_PATTERNS = {compile_path(path)[0]: route for path, route in KEYED_ROUTES.items()}


class IdempotencyMiddleware:
    """Forwards a request to the API, or replays the response if the request is a repeat."""

    def __init__(self, services: Services, api: ASGIApp) -> None:
        self._services, self._api = services, api
        self._idempotency = Idempotency(services.db, services.operator_token)

    async def serve(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        path, header = scope["path"], dict(scope["headers"]).get(b"idempotency-key")
        route = next((route for pattern, route in _PATTERNS.items() if pattern.match(path)), None)
        if header is None or route is None or scope["method"] != "POST":
            await self._api(scope, replay(body, receive), send)
            return
        key = header.decode("latin-1")
        if not re.match(_KEY_PATTERN, key):
            raise BadInput(
                "An Idempotency-Key has 1 to 255 printable ASCII characters. Send a new UUID."
            )
        try:
            fields = json.loads(body or b"{}")
        except (ValueError, RecursionError):
            raise BadInput("The body must be a JSON object.") from None
        token = scope.get("scoped_token")  # One caller must not get another's answer.
        asked = [path, fields, token.id] if token else [path, fields]
        fingerprint = hashlib.sha256(json.dumps(asked, sort_keys=True).encode())

        async def carry_out() -> Answer:
            sent: list[Message] = []

            async def collect(message: Message) -> None:
                sent.append(message)

            await self._api(scope, replay(body, receive), collect)
            return Answer(sent[0]["status"], b"".join(part["body"] for part in sent[1:]).decode())

        async def rebuild(ids: list[str]) -> Answer | None:
            rebuilt = await route.rebuild(self._services, ids, fields)
            return None if rebuilt is None else Answer(route.status, json.dumps(rebuilt))

        answer, is_repeat = await self._idempotency.once(
            key, fingerprint.hexdigest(), carry_out, rebuild
        )
        content = self._with_token(key, answer.json) if is_repeat else answer.json
        headers = {"Idempotent-Replayed": "true"} if is_repeat else None
        await Response(content, answer.status, headers, "application/json")(scope, receive, send)

    def _with_token(self, key: str, answer: str) -> str:
        """Put an external session's token, which is never stored, back into its answer."""
        fields: dict[str, Any] = json.loads(answer)
        if "token" not in fields:
            return answer
        session = self._services.registry.get(fields["id"])
        token = self._idempotency.token_given(key, session.id)
        if token_hash(token) != session.token_hash:
            raise WrongState(
                f"That request made the session {session.name}, but its token has ended or cannot "
                "be shown again. Make another session, with a new Idempotency-Key."
            )
        return json.dumps(fields | {"token": token})
