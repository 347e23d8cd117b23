"""What a session's record holds about a rewind in progress, and about a fork's origin."""

from msgspec import Struct

from shepherd.domain.checkpoint_responses import ForkOrigin
from shepherd.domain.turns import Position


class ConversationSource(Struct, frozen=True, kw_only=True):
    """The conversation of which an agent gets a copy when it next starts."""

    position: Position
    config: str  # The CLI's config folder, or the server's copy of that on a node.
    subfolder: str  # Where the conversations are, below that.
    sandboxed: bool
    is_private: bool  # No other session's CLI can read that folder.
    is_own: bool  # It is this session's conversation, and not its parent's.
    workspaces: tuple[str, ...]  # The paths in it that are rewritten to the agent's workspace.


class Rewind(Struct, frozen=True, kw_only=True):
    """It is stored before anything changes, so that a restart can finish it."""

    checkpoint_id: str
    files: bool
    conversation: bool
    source: ConversationSource | None = None  # None for an empty conversation.
    saved_id: str | None = None  # The checkpoint that has the files from before.
    is_settled: bool = False  # It is done or given up, and only the agent is still to start.


class ForkedFrom(Struct, frozen=True, kw_only=True):
    session_id: str
    checkpoint_id: str | None
    turn: int
    copied_until: int | None = None  # Set if it began with a copy of the conversation.

    def response(self) -> ForkOrigin:
        return {"sessionId": self.session_id, "checkpoint": self.checkpoint_id, "turn": self.turn}
