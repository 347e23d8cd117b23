"""Finds a provider by its name. No other module may import a provider's package."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from shepherd.domain.errors import BadInput
from shepherd.domain.text import one_line

if TYPE_CHECKING:  # A sidecar loads only what its own agent needs.
    from shepherd.domain.session import SessionRecord
    from shepherd.providers.adapters.protocol import AdapterFactory
    from shepherd.providers.protocol import Provider

DEFAULT = "claude"
BUILT_IN = (DEFAULT, "codex")


@cache
def named(name: str) -> "Provider":
    if name not in BUILT_IN:
        raise BadInput(
            f"There is no agent provider `{one_line(name, 60)}`. "
            f"Choose from: {', '.join(BUILT_IN)}."
        )
    return cast("Provider", import_module(f"shepherd.providers.{name}.provider").PROVIDER)


def of(session: "SessionRecord") -> "Provider":
    return named(session.agent_provider)


def adapter_of(name: str) -> "AdapterFactory":
    return cast("AdapterFactory", import_module(f"shepherd.providers.{name}.adapter").Adapter)
