"""Errors whose text names the cause and the remedy, in words that any client can show."""

from shepherd.domain.text import well_formed

# Starts the note of a session whose set-up has failed. Sidecars of every release write it.
SETUP_FAILED = "The set-up command failed"


class ShepherdError(Exception):
    """``status`` is the HTTP status. ``detail`` has the remedy if the message must not vary."""

    status = 400

    def __init__(self, message: str, detail: str | None = None) -> None:
        # The text may quote a file name that is not UTF-8, and it must be encodable as JSON.
        message, detail = well_formed(message), detail and well_formed(detail)
        super().__init__(message)
        self.message = message
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.message}: {self.detail}" if self.detail else self.message


class BadInput(ShepherdError):
    status = 400


class Unauthorized(ShepherdError):
    status = 401

    def __init__(self, detail: str) -> None:
        super().__init__("unauthorized", detail)


class Forbidden(ShepherdError):
    status = 403


class InsufficientScope(Forbidden):
    def __init__(self, detail: str) -> None:
        super().__init__("insufficient_scope", detail)


class NotFound(ShepherdError):
    status = 404


class SessionNotFound(NotFound):
    def __init__(self) -> None:
        super().__init__("session not found", "List the sessions with `shepherd ls --all`.")


class WrongState(ShepherdError):
    status = 409


class ToolFailed(WrongState):
    """git, tmux or claude is missing, or could not do what was asked."""


class RepoGone(ToolFailed):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"The repo {path} is gone. If you have moved it, run `shepherd relocate` in its new "
            "folder."
        )


class OutOfReach(ToolFailed):
    """The node is unreachable. The command may or may not have been executed."""

    def __init__(self, node: str | None) -> None:
        super().__init__(f"The node {node or 'for it'} is out of reach. Try again once it is back.")


class TooLarge(ShepherdError):
    status = 413


class StorageFailed(ShepherdError):
    status = 503


class NotStopped(WrongState):
    def __init__(self, session_name: str, after_s: float) -> None:
        super().__init__(
            f"{session_name} has not stopped after {after_s} s. Try again, look at it with "
            "`shepherd attach`, or end it with `shepherd archive`."
        )


class Warn(ShepherdError):
    """A check found a problem that limits Shepherd, but does not stop it from working."""
