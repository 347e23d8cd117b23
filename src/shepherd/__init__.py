"""Mission control for people who run many Claude Code agents at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shepherd.claude.overlay import build_hooks_fragment
from shepherd.domain.errors import ShepherdError

if TYPE_CHECKING:
    from shepherd.client import ApiError, Client, ServerUnreachable

__all__ = ["ApiError", "Client", "ServerUnreachable", "ShepherdError", "build_hooks_fragment"]


def __getattr__(name: str) -> Any:
    # Every sidecar imports this package, and none of them needs an HTTP client.
    if name in __all__:
        return getattr(import_module("shepherd.client"), name)
    raise AttributeError(f"module 'shepherd' has no attribute {name!r}")
