"""How a call can fail."""

import json

from shepherd.domain.errors import ShepherdError


class ApiError(ShepherdError):
    """The server refused. ``status`` is its HTTP status, and the text names cause and remedy."""

    def __init__(self, status: int, body: bytes) -> None:
        try:
            said = json.loads(body)
            super().__init__(said["error"], said.get("detail"))
        except (ValueError, LookupError, TypeError):
            super().__init__(
                f"The server answered {status}. Look in server.log in its state folder."
            )
        self.status = status


class ServerUnreachable(ShepherdError):
    """No answer came. A write may or may not have happened."""
