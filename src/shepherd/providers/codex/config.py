"""Reads the user's Codex configuration, and writes the part of it that runs elsewhere."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.codex import command
from shepherd.system.typed_text import decode_leniently

FILE = "config.toml"
KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
_OPENAI: Json = {
    "env_http_headers": {
        "OpenAI-Organization": "OPENAI_ORGANIZATION",
        "OpenAI-Project": "OPENAI_PROJECT",
    }
}
# Shared read-only. The rest of the folder holds the login and other projects' conversations.
_SHARED = ("AGENTS.md", "AGENTS.override.md", "rules", "prompts", "skills/[!.]*")
# Not hooks, MCP servers or variables: those hold secrets, or name programs outside the sandbox.
_COPIED = (
    "model", "review_model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity",
    "model_context_window", "personality", "service_tier", "developer_instructions",
)  # fmt: skip
_COPIED_FOR_PROVIDER = (
    "query_params", "request_max_retries", "stream_max_retries", "stream_idle_timeout_ms",
)  # fmt: skip
_OTHERWISE = "Or choose the profile `trusted`, on this machine."


def shared_paths(env: Mapping[str, str]) -> list[Path]:
    return [path for pattern in _SHARED for path in command.home(env).glob(pattern)]


def named_variables(env: Mapping[str, str]) -> list[str]:
    """A broken file is reported when an agent needs it."""
    try:
        provider = _model_provider(env)
    except Forbidden:
        return []
    return [provider.get("env_key", ""), *provider.get("env_http_headers", {}).values()]


def model_url(env: Mapping[str, str]) -> str:
    return str(_model_provider(env)["base_url"])


def model_headers(env: Mapping[str, str]) -> dict[str, str]:
    """Return the headers of a model call, with the real key."""
    provider = _model_provider(env)
    named = provider.get("env_http_headers", {}).items()
    headers = provider.get("http_headers", {}) | {h: env[n] for h, n in named if env.get(n)}
    headers = {name.lower(): value for name, value in headers.items()}
    if key := _key(env, provider):
        headers["authorization"] = f"Bearer {key.strip()}"
    return headers


def private(env: Mapping[str, str], route: Json, more_keys: tuple[str, ...] = ()) -> str:
    """Return a config.toml with the user's choices, whose model provider has these settings."""
    user, provider = read(env), _model_provider(env)
    own = {key: provider[key] for key in _COPIED_FOR_PROVIDER if key in provider}
    settings = {key: user[key] for key in (*_COPIED, *more_keys) if key in user} | {
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # It would fetch a list of plugins, and write its environment, with the key, to a file.
        "features": {"plugins": False, "shell_snapshot": False},
        "model_provider": command.PRIVATE_PROVIDER,
        "model_providers": {command.PRIVATE_PROVIDER: own | {"name": "Shepherd"} | route},
    }
    return "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())


def trust(folder: str, level: str) -> str:
    """Return a line for a config.toml, or a value for `-c`."""
    return f"projects={_toml({folder: {'trust_level': level}})}\n"


def read(env: Mapping[str, str]) -> Json:
    path = command.home(env) / FILE
    try:
        return tomllib.loads(decode_leniently(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Forbidden(
            f"Cannot read {path}, which may say where model calls must go: {error}. "
            "Fix the file and try again."
        ) from None


def _model_provider(env: Mapping[str, str]) -> Json:
    config = read(env)
    name = config.get("model_provider", "openai")
    if name == "openai":
        url = config.get("openai_base_url") or env.get("OPENAI_BASE_URL")
        return _OPENAI | {"base_url": url or "https://api.openai.com/v1", "requires_openai_auth": 1}
    provider = config.get("model_providers", {}).get(name, {})
    if "base_url" not in provider or provider.keys() & {"auth", "aws"}:
        raise Forbidden(
            f"In a sandbox or on a node, Codex needs a `base_url` and a key, but the model "
            f"provider `{name}` works in another way. Give it both in Codex's config.toml. "
            f"{_OTHERWISE}"
        )
    return dict(provider)


def _key(env: Mapping[str, str], provider: Json) -> str | None:
    """Return None for a provider that needs none, such as a local model."""
    if variable := provider.get("env_key"):
        key, remedy = env.get(variable), f"Export {variable}"
    elif provider.get("requires_openai_auth"):
        key = _stored_key(env) or next(filter(None, map(env.get, KEY_VARIABLES)), None)
        remedy = "Export OPENAI_API_KEY"
    else:
        return provider.get("experimental_bearer_token")
    if not key:
        raise Forbidden(
            "In a sandbox or on a node, Codex cannot use a ChatGPT login, and the server has no "
            f"API key for it. {remedy}, then run `shepherd stop` and try again. {_OTHERWISE}"
        )
    return key


def _stored_key(env: Mapping[str, str]) -> str | None:
    try:
        key = json.loads((command.home(env) / "auth.json").read_bytes())["OPENAI_API_KEY"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return key if isinstance(key, str) else None


def _toml(value: Any) -> str:
    """JSON's strings, numbers and booleans are TOML's too."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
