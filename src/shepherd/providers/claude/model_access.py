"""How Claude Code authenticates to its model, so that a sidecar can hold the key instead."""

from collections.abc import Mapping
from typing import NamedTuple

from shepherd.domain.errors import Forbidden

BASE_URL_VARIABLE = "ANTHROPIC_BASE_URL"
# Each variable's header and value prefix, in the CLI's order of precedence.
KEY_VARIABLES = {
    "ANTHROPIC_AUTH_TOKEN": ("authorization", "Bearer "),
    "ANTHROPIC_API_KEY": ("x-api-key", ""),
    "CLAUDE_CODE_OAUTH_TOKEN": ("authorization", "Bearer "),
}

ROUTES = r"(POST /v1/messages(/count_tokens)?|GET /v1/models(/\w[\w.:-]*)?)(\?[\w=&.-]*)?"


class Key(NamedTuple):
    url: str
    variable: str
    headers: dict[str, str]  # These hold the real key.


def from_environment(env: Mapping[str, str], who: str = "A sandboxed agent") -> Key:
    variable = next((name for name in KEY_VARIABLES if env.get(name, "").strip()), None)
    if variable is None:
        raise Forbidden(
            f"{who} cannot use your login, and the server has no model key. Run "
            "`claude setup-token`, export the result as CLAUDE_CODE_OAUTH_TOKEN (or export "
            "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN), then `shepherd stop` and try again."
        )
    custom = (line.partition(":") for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines())
    headers = {name.strip().lower(): value.strip() for name, _, value in custom if value}
    header, prefix = KEY_VARIABLES[variable]
    headers[header] = prefix + env[variable].strip()
    return Key(env.get(BASE_URL_VARIABLE) or "https://api.anthropic.com", variable, headers)
