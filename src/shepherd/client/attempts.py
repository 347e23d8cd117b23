"""The client's methods for attempts at one task."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shepherd.client.connection import Connection, absolute_path, camel_case, segment
from shepherd.domain.attempt_responses import Comparison, StartedAttempts
from shepherd.domain.shipping_responses import Diff


class Attempts(Connection):
    def start_attempts(
        self,
        repo_path: str | Path,
        prompt: str,
        attempts: Sequence[Mapping[str, str | None]],
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> StartedAttempts:
        """Each attempt may have its own ``agent_provider``, ``model`` and ``prompt``.

        ``options`` are those of `create_session`.
        """
        body = {camel_case(key): value for key, value in options.items()}
        body |= {"repoPath": absolute_path(repo_path), "prompt": prompt}
        body["attempts"] = [{camel_case(k): value for k, value in a.items()} for a in attempts]
        return self.call("POST", "/api/attempts", body, idempotency_key=idempotency_key)

    def comparison(self, attempts_id: str) -> Comparison:
        return self.call("GET", f"/api/attempts/{segment(attempts_id)}")

    def diff_attempts(self, attempts_id: str, old_session: str, new_session: str) -> Diff:
        query: dict[str, Any] = {"from": self._id_of(old_session), "to": self._id_of(new_session)}
        return self.call("GET", f"/api/attempts/{segment(attempts_id)}/diff", **query)

    def keep_attempt(self, attempts_id: str, session_id: str) -> Comparison:
        """Keep one attempt, and archive the others."""
        body = {"sessionId": self._id_of(session_id)}
        return self.call("POST", f"/api/attempts/{segment(attempts_id)}/keep", body)
