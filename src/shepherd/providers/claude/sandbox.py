"""What a sandboxed Claude Code gets in place of the user's key and config folder."""

from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import files, model_access
from shepherd.providers.claude import private_config as private
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.parts import ModelAccess, PrivateConfig


class ClaudeSandbox:
    def variables(self, env: Mapping[str, str]) -> Mapping[str, str]:
        return ModelRoute(env).env

    def model_access(
        self, env: Mapping[str, str], passed_in: Mapping[str, str], session: SessionRecord | None
    ) -> ModelAccess:
        route = ModelRoute(env)
        route.check_for_sandbox(passed_in)
        return ModelAccess(
            *model_access.from_environment(route.env),
            routes=model_access.ROUTES,
            url_variable=model_access.BASE_URL_VARIABLE,
        )

    def private_config(
        self, env: Mapping[str, str], session: SessionRecord, home: Path, config: Path
    ) -> PrivateConfig:
        theirs, unattended = files.config_dir(env), session.sandbox_profile == "autonomous"
        shared = [theirs / name for name in private.SHARED if (theirs / name).exists()]
        return PrivateConfig(
            variables=private.variables(self.variables(env), config),
            files={config / "settings.json": private.settings(theirs, unattended=unattended)},
            seeds={config / ".claude.json": private.first_run_answers(session.own_workspace.path)},
            links={home / ".claude": config} | {config / path.name: path for path in shared},
            # Dotfile managers link each skill from elsewhere.
            shared=[path for folder in shared for path in (folder, *folder.glob("*"))],
        )
