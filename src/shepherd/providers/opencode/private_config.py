"""The part of the user's configuration that an agent gets in a sandbox or on a node."""

import json
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.providers.opencode import config
from shepherd.providers.opencode.model_route import ModelRoutes

# With no network, each of these would make the agent ask for a host.
NO_DOWNLOADS = dict.fromkeys(
    (f"OPENCODE_DISABLE_{what}" for what in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")), "1"
)
# OpenCode installs a package into each config folder, unless the folder has files like these.
AS_IF_INSTALLED = {
    "node_modules": "",
    "package-lock.json": json.dumps(
        {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    ),
}
# The rest of the folder may hold keys.
_SHARED = ("AGENTS.md", "agent", "agents", "command", "commands", "skill", "skills")
# Not plugins, MCP servers or formatters: those hold secrets, or name programs that are not there.
_COPIED = ("permission", "tools", "compaction")
_COPIED_FOR_SERVICE = ("npm", "name", "whitelist", "blacklist")


def shared_paths(env: Mapping[str, str]) -> list[Path]:
    return [path for name in _SHARED if (path := config.own_folder(env) / name).exists()]


def settings(routes: ModelRoutes, service: str, options: Json) -> Json:
    """Enable only one service, which is reached with these options."""
    user = routes.settings
    private = config.SCHEMA | {key: user[key] for key in _COPIED if key in user}
    for key, model in (("model", routes.default_model()), ("small_model", user.get("small_model"))):
        if str(model).startswith(f"{service}/"):
            private[key] = model
    own = _service(config.table(user, "provider", service)) | {"options": options}
    return private | {"provider": {service: own}, "enabled_providers": [service]}


def _service(own: Json) -> Json:
    models = {name: dict(config.table(own, "models", name)) for name in config.table(own, "models")}
    for model in models.values():
        model.pop("headers", None)
    return {key: own[key] for key in _COPIED_FOR_SERVICE if key in own} | {"models": models}
