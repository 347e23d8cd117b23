"""Works out where OpenCode's model calls go and with which key, so that the key can stay outside.

A "service" is what OpenCode calls a provider, such as `anthropic` in `anthropic/claude-opus-5`.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.opencode import config

_KEY_HEADERS = {"@ai-sdk/anthropic": "x-api-key", "@ai-sdk/google": "x-goog-api-key"}
_SUBSTITUTION = re.compile(r"\{(env|file):([^}]+)\}")
_OTHERWISE = "Or choose the profile `trusted`, on this machine."


class _Service(NamedTuple):
    url: str
    key_variables: tuple[str, ...]
    url_variable: str = ""
    package: str = ""


_BUILT_IN = {
    "anthropic": _Service(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        "@ai-sdk/anthropic",
    ),
    "openai": _Service("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": _Service(
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
        package="@ai-sdk/google",
    ),
    "openrouter": _Service("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "deepseek": _Service("https://api.deepseek.com", ("DEEPSEEK_API_KEY",)),
    "groq": _Service("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "mistral": _Service("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "xai": _Service("https://api.x.ai/v1", ("XAI_API_KEY",)),
}


KEY_VARIABLES = tuple(name for service in _BUILT_IN.values() for name in service.key_variables)


def named_variables(env: Mapping[str, str]) -> list[str]:
    """Return those that the user's providers name. A broken file is reported when it is needed."""
    try:
        providers = config.table(config.of_user(env), "provider")
    except Forbidden:
        return []
    named = [name for kind, name in _SUBSTITUTION.findall(str(providers)) if kind == "env"]
    return [
        *named,
        *(n for each in providers for n in config.table(providers, each).get("env", ())),
    ]


class Route(NamedTuple):
    service: str
    url: str
    key: str  # Empty for a service that needs none, such as a local model.
    key_header: str | None  # With None, the key is a bearer token.
    own_headers: dict[str, str]

    @property
    def headers(self) -> dict[str, str]:
        """Return all that each call must carry, with the key."""
        value = self.key if self.key_header else f"Bearer {self.key}"
        return ({self.key_header or "authorization": value} if self.key else {}) | self.own_headers


class ModelRoutes:
    """Each method raises Forbidden, with the remedy, unless the service has an address and key."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env, self.settings = env, config.of_user(env)
        self._logins = config.read(config.folder(env, "DATA") / "auth.json")

    def default_model(self) -> str | None:
        """Return the model that the user has configured, or else the one last chosen in the UI."""
        if model := self.settings.get("model"):
            return self._filled(model)
        with suppress(Forbidden, LookupError, TypeError):
            last = config.read(config.folder(self._env, "STATE") / "model.json")["recent"][0]
            return f"{last['providerID']}/{last['modelID']}"
        return None

    def for_model(self, model: str | None) -> Route:
        named = model or self.default_model()
        return self._route(named.partition("/")[0]) if named else self.any()

    def any(self) -> Route:
        """Return the first route that would work, starting with the default model's."""
        default, settings = (self.default_model() or "").partition("/")[0], self.settings
        known = [*config.table(settings, "provider"), *self._logins, *_BUILT_IN]
        enabled = set(settings.get("enabled_providers") or known)
        enabled -= set(settings.get("disabled_providers") or ())
        refusals = []
        for name in filter(None, [default, *filter(enabled.__contains__, known)]):
            try:
                return self._route(name)
            except Forbidden as refusal:
                refusals.append(refusal)
        raise refusals[0] if refusals else Forbidden("Enable a provider in opencode.json.")

    def _route(self, name: str) -> Route:
        own, built_in = config.table(self.settings, "provider", name), _BUILT_IN.get(name)
        options, service = config.table(own, "options"), built_in or _Service("", ())
        url = self._filled(options.get("baseURL") or own.get("api") or "")
        url = url or self._env.get(service.url_variable) or service.url
        if not url.startswith(("http://", "https://")):
            raise Forbidden(
                f"OpenCode cannot use `{name}` in a sandbox or on a node. Choose "
                f"a model of {', '.join(_BUILT_IN)}, or of a provider that has a `baseURL` and an "
                f"`apiKey` in opencode.json. {_OTHERWISE}"
            )
        listed = config.table(options, "headers").items()
        headers = {header.lower(): self._filled(value) for header, value in listed}
        variables = [*own.get("env", ()), *service.key_variables]
        key = self._key(name, options, variables)
        if not (key or headers) and (variables or "apiKey" in options or name in self._logins):
            named = _SUBSTITUTION.findall(str(options.get("apiKey")))
            variables = [each for kind, each in named if kind == "env"] + variables
            export = f"export {variables[0]} and run `shepherd stop`, or " if variables else ""
            raise Forbidden(
                "In a sandbox or on a node, OpenCode cannot use a subscription login, and the "
                f"server has no API key for `{name}`. To give it one, {export}store one with "
                f"`opencode auth login`. {_OTHERWISE}"
            )
        return Route(name, url, key, _KEY_HEADERS.get(own.get("npm") or service.package), headers)

    def _key(self, name: str, options: Json, variables: list[str]) -> str:
        login = config.table(self._logins, name)
        stored = login.get("key") if login.get("type") == "api" else None
        keys = [self._filled(options.get("apiKey", "")), stored, *map(self._env.get, variables)]
        return next((str(key).strip() for key in keys if key), "")

    def _filled(self, value: object) -> str:
        def fill(found: re.Match[str]) -> str:
            if found[1] == "env":
                return self._env.get(found[2], "")
            home = self._env.get("HOME") or Path.home()
            path = config.folder(self._env) / re.sub(r"^~(?=/)", lambda _: str(home), found[2])
            try:
                return path.read_text("utf-8").strip()
            except (OSError, ValueError) as error:
                raise Forbidden(f"Cannot read {found[0]} of opencode.json: {error}.") from None

        return _SUBSTITUTION.sub(fill, str(value))
