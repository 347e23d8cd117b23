"""Rules for environment variables that follow from what each provider's CLI reads."""

from collections.abc import Mapping
from functools import cache

from shepherd.providers import features, registry
from shepherd.providers.parts import Conventions

_TOKEN_VARIABLE = "SHEPHERD_TOKEN"
_TMUX_VARIABLES = ("TMUX", "TMUX_PANE")


@cache
def all_conventions() -> list[Conventions]:
    return [registry.named(name).conventions for name in registry.BUILT_IN]


def for_agent(inherited: Mapping[str, str], operator_token: str | None) -> dict[str, str]:
    """Leave out the operator token, and whatever says that this runs inside tmux or an agent."""
    nesting = {name for each in all_conventions() for name in each.nesting_variables}
    dropped = {_TOKEN_VARIABLE, *_TMUX_VARIABLES, *nesting}
    return {
        n: value for n, value in inherited.items() if n not in dropped and value != operator_token
    }


def read_by_providers(env: Mapping[str, str]) -> set[str]:
    """Return the variables that a server must keep, so that sandboxed agents get their keys."""
    names: set[str] = set()
    for each in all_conventions():
        names |= {*each.key_variables, *each.config_variables, *each.named_variables(env)}
        names |= {name for name in env if name.startswith(each.prefixes)}
    return names


def is_routing(name: str) -> bool:
    """Say whether a variable chooses any CLI's model address or key."""
    return any(each.is_routing(name) for each in all_conventions())


def layered(below: Mapping[str, str], above: Mapping[str, str]) -> dict[str, str]:
    """Combine two sets of variables. One's model key must never go to the other's address."""
    routed = [each for each in all_conventions() if any(map(each.is_routing, above))]
    kept = {k: v for k, v in below.items() if not any(each.is_routing(k) for each in routed)}
    return {**kept, **above}


def with_settings(env: Mapping[str, str]) -> Mapping[str, str]:
    """Add what the default CLI's settings set, such as a proxy. Raises Forbidden if unreadable."""
    return features.sandbox_of(registry.default()).variables(env)
