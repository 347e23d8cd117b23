"""The part of the user's configuration that an agent gets in a sandbox or on a node."""

from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.providers.opencode import config
from shepherd.providers.opencode.model_route import ModelRoutes

# With no network, each of these would make the agent ask for a host.
NO_DOWNLOADS = dict.fromkeys(
    (f"OPENCODE_DISABLE_{what}" for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")), "1"
)
# The rest of the folder may hold keys.
_SHARED = ("AGENTS.md", "agent", "agents", "command", "commands", "skill", "skills")
# Not plugins, MCP servers or formatters: those hold secrets, or name programs that are not there.
_COPIED = ("permission", "tools", "compaction")
_COPIED_FOR_SERVICE = ("npm", "name", "whitelist", "blacklist")


def shared_paths(env: Mapping[str, str]) -> list[Path]:
    return [path for name in _SHARED if (path := config.folder(env) / name).exists()]


def settings(routes: ModelRoutes, connections: Mapping[str, Json]) -> Json:
    """``connections`` has the options with which each enabled service is reached."""
    user = routes.settings
    private = {key: user[key] for key in _COPIED if key in user}
    for key, model in (("model", routes.default_model()), ("small_model", user.get("small_model"))):
        if str(model).partition("/")[0] in connections:
            private[key] = model
    services = {
        name: _service(config.table(user, "provider", name)) | {"options": options}
        for name, options in connections.items()
    }
    return private | {"provider": services, "enabled_providers": [*services], "share": "disabled"}


def _service(own: Json) -> Json:
    models = {name: dict(config.table(own, "models", name)) for name in config.table(own, "models")}
    for model in models.values():
        model.pop("headers", None)
    return {key: own[key] for key in _COPIED_FOR_SERVICE if key in own} | {"models": models}
