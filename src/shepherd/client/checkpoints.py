"""The client's methods for checkpoints, rewinds and forks."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from shepherd.client.connection import Connection, session_path
from shepherd.domain.checkpoint_responses import Checkpoint


class Checkpoints(Connection):
    def checkpoints(self, session_id: str) -> list[Checkpoint]:
        """List them oldest first, with those that a rewind has left behind."""
        return self.call("GET", session_path(session_id, "/checkpoints"))
