"""What Claude Code needs on a node, and what must come back for a resume elsewhere."""

from collections.abc import Mapping
from pathlib import Path

from shepherd.providers.claude import command, model_access, private_config, transcript_files
from shepherd.providers.claude.config_folder import CONFIG_VARIABLE, config_dir
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.parts import PortableConfig
from shepherd.system.files import write_private


class ClaudeOnNodes:
    conversation_folder = staticmethod(transcript_files.project_folder)
    conversation_sizes = staticmethod(transcript_files.sizes)
    is_conversation_file = staticmethod(transcript_files.is_name)

    def check(self, env: Mapping[str, str]) -> None:
        route = ModelRoute(env)
        route.check_key("An agent on a node")
        model_access.from_environment(route.env, "An agent on a node")

    def portable_config(
        self, env: Mapping[str, str], repo_path: str, model: str | None
    ) -> PortableConfig:
        root = config_dir(env)
        return PortableConfig(
            variables=command.portable_variables(ModelRoute(env).env),
            files={"settings.json": private_config.settings(root, unattended=False).encode()},
            root=root,
            shared=[root / name for name in private_config.SHARED],
            trusted=private_config.is_trusted(env, repo_path),
        )

    def variables_for(self, config: Path) -> dict[str, str]:
        return {CONFIG_VARIABLE: str(config)}

    def set_up(self, env: Mapping[str, str], config: Path, trusted_folder: str | None) -> None:
        answers = private_config.first_run_answers(trusted_folder, env.get("ANTHROPIC_API_KEY", ""))
        write_private(config / ".claude.json", answers.encode())

    def files_to_resume(self, copies: Path, conversation_id: str | None) -> list[Path]:
        patterns = (f"{conversation_id}.jsonl", f"{conversation_id}/**/*.jsonl")
        return [path for pattern in patterns for path in copies.glob(pattern)]
