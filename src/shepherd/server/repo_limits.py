"""Confines a scoped token to its repos. What belongs to no one repo is refused or left out."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from starlette.datastructures import QueryParams
from starlette.types import Message, Scope, Send

from shepherd.attempts.groups import members
from shepherd.domain.errors import InsufficientScope, ShepherdError
from shepherd.domain.responses import Json
from shepherd.server.wiring import Services
from shepherd.store import requests

# Routes are named as their functions are. These say nothing of any repo, or limit themselves.
_NEUTRAL = {
    "openapi", "stream_position", "backlog_status", "list_hosts", "list_agent_providers", "search",
    "search_status",
}  # fmt: skip
_FILTERED = {
    "events", "list_sessions", "list_holds", "list_requests", "list_tasks", "list_landings",
    "list_collisions", "list_trial_merges", "list_subagents", "list_rules", "list_schedules",
    "list_intake", "list_warm_workspaces", "recent_repos",
}  # fmt: skip
_REPO_IN_BODY = {
    "create_session", "add_task", "add_checklist", "start_attempts", "add_schedule", "add_rule",
}  # fmt: skip


class RepoLimit:
    def __init__(self, services: Services, repo_paths: list[str]) -> None:
        self._services, self._repos = services, repo_paths

    async def require(self, request: Scope, route_name: str, route_path: str, body: bytes) -> None:
        """Raise InsufficientScope unless the request names one of the repos, and no other."""
        fields = _fields(body)
        named = [*self._repos_of_ids(fields)]
        paths = [fields[key] for key in ("repoPath", "repo_path") if fields.get(key) is not None]
        owners = named.copy() if route_name == "add_rule" else []
        if "{id}" in route_path:
            owners.append(self._repo_of(route_path.partition("/{id}")[0], request["path_params"]))
        elif route_name in _REPO_IN_BODY:
            owners += [await self._root(path) for path in paths]
        elif route_path.startswith("/api/repo") and route_name not in ("relocate_repo", *_FILTERED):
            given = QueryParams(request["query_string"]).getlist("repo")
            owners += [await self._root(path) for path in given]
        named += [await self._root(path) for path in paths]
        is_for_all = not (owners or route_name in _NEUTRAL | _FILTERED)
        is_for_all |= fields.get("always") == "everywhere"
        if is_for_all or any(repo not in self._repos for repo in [*owners, *named]):
            raise InsufficientScope(f"This token is only for {', '.join(self._repos)}.")

    def filtering(self, route_name: str, send: Send) -> Send:
        """Return a ``send`` that leaves out whatever a list or a frame says of other repos."""
        start: Message = {}

        async def send_filtered(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 200:
                start.update(message)
            elif message["type"] == "http.response.body" and start:
                body = msgspec.json.encode(self._kept(msgspec.json.decode(message["body"])))
                headers = dict(start["headers"]) | {b"content-length": b"%d" % len(body)}
                await send({**start, "headers": list(headers.items())})
                await send({**message, "body": body})
            elif message["type"] != "websocket.send":
                await send(message)
            elif frame := self._kept_frame(msgspec.json.decode(message["text"])):
                await send({**message, "text": msgspec.json.encode(frame).decode()})

        return send_filtered if route_name in _FILTERED else send

    def _kept(self, listed: list[Json] | Json) -> list[Json] | Json:
        if isinstance(listed, dict):
            return {key: each for key, each in listed.items() if self._is_own({"sessionId": key})}
        return list(filter(self._is_own, listed))

    def _kept_frame(self, frame: Json) -> Json | None:
        data = frame["data"]
        if isinstance(data, list):
            return frame | {"data": self._kept(data)}
        if frame["event"] == "backlog:update":
            return frame | {"data": data | {"tasks": self._kept(data["tasks"])}}
        if frame["event"] == "schedules:update":
            return frame if self._repo_of("/api/schedules", data) in self._repos else None
        return frame if not data or self._is_own(data) else None

    def _is_own(self, item: Json) -> bool:
        if repo := item.get("repoPath") or item.get("path"):
            return repo in self._repos
        ids = item.get("sessionIds") or [item.get("sessionId") or item.get("id")]
        return all(self._repo_of_session(each) in self._repos for each in ids)

    def _repos_of_ids(self, fields: Json) -> Iterator[str | None]:
        """A task that waits for another gets its answer, so that must be the token's too."""
        after = fields.get("after")
        for task_id in [*(after if isinstance(after, list) else ()), fields.get("before")]:
            if task_id is not None:
                yield self._repo_of("/api/backlog", {"id": str(task_id)})
        for key in ("sessionId", "session_id"):
            if fields.get(key) is not None:
                yield self._repo_of_session(str(fields[key]))

    def _repo_of(self, collection: str, path_params: dict[str, Any]) -> str | None:
        services, key = self._services, path_params["id"]
        with suppress(ShepherdError):
            match collection:
                case "/api/sessions" | "/pty":
                    return self._repo_of_session(key)
                case "/api/requests":
                    return self._repo_of_session(requests.session_of(services.db, key))
                case "/api/backlog":
                    return services.backlog.get(key).repo_path
                case "/api/landings":
                    return services.landings.get(key).repo_path
                case "/api/attempts":
                    return members(services.registry, key)[0][0].repo_path
                case "/api/schedules":
                    return services.schedules.get(key).repo_path
                case "/api/rules":
                    rule = services.rules.get(key)
                    return rule["repoPath"] or self._repo_of_session(rule["sessionId"])
        return None

    def _repo_of_session(self, session_id: str | None) -> str | None:
        session = self._services.registry.sessions.get(session_id or "")
        return session.repo_path if session else None

    async def _root(self, path: object) -> str | None:
        with suppress(ShepherdError, ValueError):
            return str(await self._services.repos.root(path)) if isinstance(path, str) else None
        return None


def _fields(body: bytes) -> Json:
    """Read a body as FastAPI does. It refuses one that is no JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(body), dict):
            return fields
    return {}
