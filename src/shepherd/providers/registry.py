"""Finds a provider by its name. No other module may import a provider's package."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

from shepherd.domain.errors import BadInput
from shepherd.domain.text import one_line

if TYPE_CHECKING:  # A sidecar loads only what its own agent needs.
    from shepherd.domain.agent_definitions import AgentDefinition
    from shepherd.domain.session import SessionRecord
    from shepherd.providers.adapters.protocol import AdapterFactory
    from shepherd.providers.protocol import Provider
    from shepherd.providers.sidecar_parts import HookDriver, HookSidecar

DEFAULT = "claude"
BUILT_IN = (DEFAULT, "codex", "opencode")


def named(name: str, definitions: "Mapping[str, AgentDefinition] | None" = None) -> "Provider":
    """``definitions`` has the terminal agents that may be chosen too."""
    if definitions and name in definitions:
        return _terminal(definitions[name])
    if name not in BUILT_IN:
        raise BadInput(
            f"There is no agent provider `{one_line(name, 60)}`. "
            f"Choose from: {', '.join([*BUILT_IN, *(definitions or ())])}. "
            "To add another, define [agents.NAME] in config.toml and restart the server."
        )
    return _built_in(name)


@cache
def _built_in(name: str) -> "Provider":
    return cast("Provider", import_module(f"shepherd.providers.{name}.provider").PROVIDER)


def default() -> "Provider":
    return named(DEFAULT)


def of(session: "SessionRecord") -> "Provider":
    return _terminal(session.definition) if session.definition else named(session.agent_provider)


def presets() -> "Mapping[str, AgentDefinition]":
    from shepherd.providers.terminal.presets import PRESETS

    return PRESETS


def _terminal(definition: "AgentDefinition") -> "Provider":
    from shepherd.providers.terminal.provider import TerminalProvider

    return TerminalProvider(definition)


def adapter_of(name: str) -> "AdapterFactory":
    return cast("AdapterFactory", import_module(f"shepherd.providers.{name}.adapter").Adapter)


def hook_driver_of(name: str, sidecar: "HookSidecar") -> "HookDriver":
    return cast("HookDriver", import_module(f"shepherd.providers.{name}.driver").Driver(sidecar))
