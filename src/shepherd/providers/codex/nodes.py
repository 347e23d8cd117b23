"""What Codex needs on a node, and what must come back for a resume elsewhere."""

import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from shepherd.providers.codex import command
from shepherd.providers.codex import config as codex_config
from shepherd.providers.parts import PortableConfig
from shepherd.system.folders import Folder

_ROLLOUTS = "*/*/*/rollout-*.jsonl"
_ROLLOUT = re.compile(r"\d{4}/\d\d/\d\d/rollout-[\w-]{1,150}\.jsonl", re.ASCII)
_PERMISSIONS = ("approval_policy", "sandbox_mode")


class CodexOnNodes:
    def check(self, env: Mapping[str, str]) -> None:
        codex_config.model_headers(env)

    def portable_config(
        self, env: Mapping[str, str], repo_path: str, model: str | None
    ) -> PortableConfig:
        """Each header goes in a variable, so that no file on the node holds the key."""
        headers = codex_config.model_headers(env)
        names = {header: f"{command.KEY_VARIABLE}_{n}" for n, header in enumerate(headers)}
        route = {"base_url": codex_config.model_url(env), "env_http_headers": names}
        project = codex_config.read(env).get("projects", {}).get(repo_path, {})
        return PortableConfig(
            variables={names[header]: value for header, value in headers.items()},
            files={codex_config.FILE: codex_config.private(env, route, _PERMISSIONS).encode()},
            root=command.home(env),
            shared=codex_config.shared_paths(env),
            trusted=project.get("trust_level") == "trusted",
        )

    def variables_for(self, config: Path) -> dict[str, str]:
        return {command.HOME_VARIABLE: str(config)}

    def set_up(self, env: Mapping[str, str], config: Path, trusted_folder: str | None) -> None:
        if trusted_folder:
            with (config / codex_config.FILE).open("a", encoding="utf-8") as file:
                file.write(codex_config.trust(trusted_folder, "trusted"))

    def conversation_folder(self, cwd: Path) -> str:
        return "sessions"

    def conversation_sizes(self, config: Folder, folder: str, at_most: int) -> dict[str, int]:
        root = config.path / folder
        names = (str(path.relative_to(root)) for path in islice(root.glob(_ROLLOUTS), at_most))
        sizes = {n: config.size(f"{folder}/{n}") for n in filter(self.is_conversation_file, names)}
        return {name: size for name, size in sizes.items() if size is not None}

    def is_conversation_file(self, name: str) -> bool:
        return bool(_ROLLOUT.fullmatch(name))

    def files_to_resume(self, copies: Path, conversation_id: str | None) -> list[Path]:
        return list(copies.glob(_ROLLOUTS))  # Its sub-agents have threads of their own.
