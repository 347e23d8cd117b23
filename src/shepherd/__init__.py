"""Mission control for people who run many coding agents at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shepherd.domain.errors import ShepherdError

if TYPE_CHECKING:
    from shepherd.client import ApiError, Client, ServerUnreachable
    from shepherd.providers.claude.overlay import build_hooks_fragment

__all__ = ["ApiError", "Client", "ServerUnreachable", "ShepherdError", "build_hooks_fragment"]


def __getattr__(name: str) -> Any:
    # Every sidecar and every command imports this package, and pays for what it imports.
    if name in __all__:
        module = "providers.claude.overlay" if name == "build_hooks_fragment" else "client"
        return getattr(import_module(f"shepherd.{module}"), name)
    raise AttributeError(f"module 'shepherd' has no attribute {name!r}")
