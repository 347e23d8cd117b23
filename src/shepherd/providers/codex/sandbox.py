"""What a sandboxed Codex gets in place of the user's key and config folder."""

from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.launch import SIDECAR_URL
from shepherd.domain.session import SessionRecord
from shepherd.providers.codex import command
from shepherd.providers.codex import config as codex_config
from shepherd.providers.parts import ModelAccess, PrivateConfig

_ROUTES = r"(POST /responses(/compact)?|GET /models)(\?[\w=&.-]*)?"


class CodexSandbox:
    def variables(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return env

    def model_access(
        self, env: Mapping[str, str], passed_in: Mapping[str, str], session: SessionRecord | None
    ) -> ModelAccess:
        url, headers = codex_config.model_url(env), codex_config.model_headers(env)
        return ModelAccess(url, command.KEY_VARIABLE, headers, _ROUTES)

    def private_config(
        self, env: Mapping[str, str], session: SessionRecord, home: Path, config: Path
    ) -> PrivateConfig:
        # A flag replaces this address with the sidecar's, once that is known.
        text = codex_config.private(env, {"base_url": SIDECAR_URL, "env_key": command.KEY_VARIABLE})
        text += codex_config.trust(session.own_workspace.path, "trusted")  # The sandbox allows it.
        shared = codex_config.shared_paths(env)
        return PrivateConfig(
            variables={command.HOME_VARIABLE: str(config)},
            files={config / codex_config.FILE: text},
            seeds={},
            links={config / path.relative_to(command.home(env)): path for path in shared},
            shared=shared,
        )
