"""What a sandboxed Codex gets in place of the user's key and config folder."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.codex import command
from shepherd.providers.protocol import ModelAccess, PrivateConfig
from shepherd.system.typed_text import decode_leniently

_ROUTES = r"(POST /responses(/compact)?|GET /models)(\?[\w=&.-]*)?"
_KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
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


class CodexSandbox:
    def variables(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return env

    def model_access(self, env: Mapping[str, str], passed_in: Mapping[str, str]) -> ModelAccess:
        provider = _model_provider(env)
        named = provider.get("env_http_headers", {}).items()
        headers = provider.get("http_headers", {}) | {h: env[n] for h, n in named if env.get(n)}
        headers = {name.lower(): value for name, value in headers.items()}
        if key := _key(env, provider):
            headers["authorization"] = f"Bearer {key.strip()}"
        return ModelAccess(provider["base_url"], command.KEY_VARIABLE, headers, _ROUTES)

    def private_config(
        self, env: Mapping[str, str], session: SessionRecord, home: Path, config: Path
    ) -> PrivateConfig:
        theirs, user, provider = command.home(env), _user_config(env), _model_provider(env)
        own = {key: provider[key] for key in _COPIED_FOR_PROVIDER if key in provider}
        own |= {"name": "Shepherd", "env_key": command.KEY_VARIABLE}
        settings = {key: user[key] for key in _COPIED if key in user} | {
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},  # It would fetch a list of them.
            "model_provider": command.PRIVATE_PROVIDER,
            # The sidecar's address replaces this one, once it is known.
            "model_providers": {command.PRIVATE_PROVIDER: own | {"base_url": "http://127.0.0.1:1"}},
            # The sandbox makes trust safe.
            "projects": {session.own_workspace.path: {"trust_level": "trusted"}},
        }
        shared = [path for pattern in _SHARED for path in theirs.glob(pattern)]
        text = "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())
        return PrivateConfig(
            variables={command.HOME_VARIABLE: str(config)},
            files={config / "config.toml": text},
            seeds={},
            links={config / path.relative_to(theirs): path for path in shared},
            shared=shared,
        )


def _user_config(env: Mapping[str, str]) -> Json:
    path = command.home(env) / "config.toml"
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
    config = _user_config(env)
    name = config.get("model_provider", "openai")
    if name == "openai":
        url = config.get("openai_base_url") or env.get("OPENAI_BASE_URL")
        return _OPENAI | {"base_url": url or "https://api.openai.com/v1", "requires_openai_auth": 1}
    provider = config.get("model_providers", {}).get(name, {})
    if "base_url" not in provider or provider.keys() & {"auth", "aws"}:
        raise Forbidden(
            f"A sandboxed Codex reaches its model only at a `base_url`, with a key, and the model "
            f"provider `{name}` works in another way. Give it both in Codex's config.toml. "
            f"{_OTHERWISE}"
        )
    return dict(provider)


def _key(env: Mapping[str, str], provider: Json) -> str | None:
    """Return None for a provider that needs none, such as a local model."""
    if variable := provider.get("env_key"):
        key, remedy = env.get(variable), f"Export {variable}"
    elif provider.get("requires_openai_auth"):
        key = _stored_key(env) or next(filter(None, map(env.get, _KEY_VARIABLES)), None)
        remedy = "Export OPENAI_API_KEY"
    else:
        return provider.get("experimental_bearer_token")
    if not key:
        raise Forbidden(
            "A sandboxed Codex cannot use a ChatGPT login, and the server has no API key for it. "
            f"{remedy}, then run `shepherd stop` and try again. {_OTHERWISE}"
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
