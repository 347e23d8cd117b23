"""The client's methods for checkpoints, rewinds and forks."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from shepherd.client.connection import Connection, segment, session_path
from shepherd.domain.checkpoint_responses import Checkpoint, RewindPart
from shepherd.domain.responses import RewoundSession, Session
from shepherd.domain.shipping_responses import Diff


class Checkpoints(Connection):
    def checkpoints(self, session_id: str) -> list[Checkpoint]:
        """List them oldest first, with those that a rewind has left behind."""
        return self.call("GET", session_path(session_id, "/checkpoints"))

    def turn_diff(self, session_id: str, checkpoint: str | int, *, path: str | None = None) -> Diff:
        """Return what the turn that ended with this checkpoint has changed."""
        route = session_path(session_id, f"/checkpoints/{segment(str(checkpoint))}/diff")
        return self.call("GET", route, file=path)

    def rewind(
        self, session_id: str, checkpoint: str | int, *, only: RewindPart | None = None
    ) -> RewoundSession:
        """``checkpoint`` is an id or a turn. Later checkpoints stay, and can be returned to."""
        body = {"checkpoint": checkpoint, "only": only}
        return self.call("POST", session_path(session_id, "/rewind"), body)

    def fork(
        self,
        session_id: str,
        checkpoint: str | int | None = None,
        *,
        prompt: str | None = None,
        name: str | None = None,
        agent_provider: str | None = None,
        model: str | None = None,
        idempotency_key: str | None = None,
    ) -> Session:
        """Start a session from a checkpoint, or with None from the session as it is now."""
        body = {"checkpoint": checkpoint, "prompt": prompt, "name": name}
        body |= {"agentProvider": agent_provider, "model": model}
        path = session_path(session_id, "/fork")
        return self.call("POST", path, body, idempotency_key=idempotency_key)
