"""Holds a request that comes with a scoped token to that token's limits."""

from collections.abc import Sequence

from starlette.routing import BaseRoute, Match
from starlette.types import Scope, Send

from shepherd.server import scopes
from shepherd.server.repo_limits import RepoLimit
from shepherd.server.wiring import Services
from shepherd.store.tokens import TokenRecord


class TokenGate:
    """Decides one request. Make it before the body is read, so that a refusal is quick."""

    def __init__(
        self, services: Services, routes: Sequence[BaseRoute], token: TokenRecord, request: Scope
    ) -> None:
        self._request, self._name, self._path = request, "", ""
        for route in routes:
            match, found = route.matches(request)
            if match == Match.FULL:
                self._request = {**request, **found}
                self._name, self._path = vars(route)["name"], vars(route)["path"]
                break
        scopes.require_scope(token, request, self._name)
        self._limit = RepoLimit(services, token.repo_paths) if token.repo_paths else None

    async def admit(self, body: bytes, send: Send) -> Send:
        """Raise InsufficientScope, or return the ``send`` that the response must go through."""
        if self._limit is None:
            return send
        await self._limit.require(self._request, self._name, self._path, body)
        return self._limit.filtering(self._name, send)
