"""What OpenCode needs on a node, and what must come back for a resume elsewhere."""

import json
from collections.abc import Mapping
from pathlib import Path

from shepherd.providers.opencode import config as opencode_config
from shepherd.providers.opencode import private_config
from shepherd.providers.opencode.command import JOURNAL, JOURNAL_VARIABLE, KEY_VARIABLE
from shepherd.providers.opencode.model_route import ModelRoutes
from shepherd.providers.parts import PortableConfig
from shepherd.system.folders import Folder


class OpenCodeOnNodes:
    def check(self, env: Mapping[str, str]) -> None:
        ModelRoutes(env).any()

    def portable_config(
        self, env: Mapping[str, str], repo_path: str, model: str | None
    ) -> PortableConfig:
        """The key and each header go in a variable, so that no file on the node holds them."""
        routes = ModelRoutes(env)
        route = routes.for_model(model)
        names = {header: f"{KEY_VARIABLE}_{n}" for n, header in enumerate(route.own_headers)}
        variables = {names[header]: value for header, value in route.own_headers.items()}
        options = {"baseURL": route.url, "headers": {h: f"{{env:{n}}}" for h, n in names.items()}}
        if route.key:
            variables[KEY_VARIABLE], options["apiKey"] = route.key, f"{{env:{KEY_VARIABLE}}}"
        settings = private_config.settings(routes, route.service, options)
        settings |= {"model": model} if model else {}  # A sandbox there follows it.
        return PortableConfig(
            variables=variables | private_config.NO_DOWNLOADS,
            files={"opencode.json": json.dumps(settings).encode()},
            root=opencode_config.own_folder(env),
            shared=private_config.shared_paths(env),
            trusted=False,  # Shepherd asks for that itself.
        )

    def variables_for(self, config: Path) -> dict[str, str]:
        return {
            "OPENCODE_CONFIG_DIR": str(config),
            "OPENCODE_DB": str(config / "opencode.db"),
            JOURNAL_VARIABLE: str(config / JOURNAL),
        }

    def set_up(self, env: Mapping[str, str], config: Path, trusted_folder: str | None) -> None:
        for name, text in private_config.AS_IF_INSTALLED.items():
            (config / name).write_text(text, "utf-8")

    def conversation_folder(self, cwd: Path) -> str:
        return JOURNAL.parent.name

    def conversation_sizes(self, config: Folder, folder: str, at_most: int) -> dict[str, int]:
        size = config.size(f"{folder}/{JOURNAL.name}")
        return {} if size is None else {JOURNAL.name: size}

    def is_conversation_file(self, name: str) -> bool:
        return name == JOURNAL.name

    def files_to_resume(self, copies: Path, conversation_id: str | None) -> list[Path]:
        return list(copies.glob(JOURNAL.name))
