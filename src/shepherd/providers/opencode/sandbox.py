"""What a sandboxed OpenCode gets in place of the user's key and config folder."""

import json
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.session import SessionRecord
from shepherd.providers.opencode import command, private_config
from shepherd.providers.opencode.model_route import ModelRoutes
from shepherd.providers.parts import ModelAccess, PrivateConfig

_URL_VARIABLE = "SHEPHERD_MODEL_URL"
_ROUTES = (
    r"POST /(chat/completions|responses|messages|models/\w[\w.-]*:(streamG|g)enerateContent)"
    r"(\?[\w=&.-]*)?"
)
_TO_SIDECAR = {
    "baseURL": f"{{env:{_URL_VARIABLE}}}",
    "apiKey": f"{{env:{command.KEY_VARIABLE}}}",
    # The sidecar looks for the placeholder here, whichever header the service has for its key.
    "headers": {"x-api-key": f"{{env:{command.KEY_VARIABLE}}}"},
}


class OpenCodeSandbox:
    def variables(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return env

    def model_access(
        self, env: Mapping[str, str], passed_in: Mapping[str, str], session: SessionRecord | None
    ) -> ModelAccess:
        routes = ModelRoutes(env)
        route = routes.for_model(session.model) if session else routes.any()
        return ModelAccess(route.url, command.KEY_VARIABLE, route.headers, _ROUTES, _URL_VARIABLE)

    def private_config(
        self, env: Mapping[str, str], session: SessionRecord, home: Path, config: Path
    ) -> PrivateConfig:
        routes, shared = ModelRoutes(env), private_config.shared_paths(env)
        service = routes.for_model(session.model).service
        settings = json.dumps(private_config.settings(routes, service, _TO_SIDECAR))
        variables = private_config.NO_DOWNLOADS | {command.CONFIG_VARIABLE: settings}
        variables[command.JOURNAL_VARIABLE] = str(config / command.JOURNAL)
        return PrivateConfig(
            variables=variables,
            files={},
            seeds={config / name: text for name, text in private_config.AS_IF_INSTALLED.items()},
            links={home / ".config/opencode": config} | {config / p.name: p for p in shared},
            shared=[*shared, command.PLUGIN_FOLDER],
        )
