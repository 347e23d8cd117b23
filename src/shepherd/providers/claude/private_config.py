"""The parts of the user's Claude Code configuration that a sandboxed agent gets."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.launch import PLACEHOLDER_ENDING
from shepherd.providers.claude.command import MODEL_TRAFFIC_ONLY
from shepherd.providers.claude.config_folder import state_file
from shepherd.providers.claude.files import Folder, read_object

# Shared read-only. The rest of the config folder holds logins and other projects' conversations.
SHARED = ("CLAUDE.md", "rules", "skills", "agents", "commands", "output-styles")

# Not `env`, hooks or helpers: those hold secrets, or name programs outside the sandbox.
_COPIED_SETTINGS = (
    "model", "effortLevel", "alwaysThinkingEnabled", "permissions", "outputStyle", "language",
    "theme", "attribution", "includeCoAuthoredBy", "disableAllHooks", "skipWebFetchPreflight",
)  # fmt: skip
_OWN_VARIABLE = re.compile(r"CLAUDE_CODE_|DISABLE_|BASH_|MAX_|API_TIMEOUT|ANTHROPIC_.*MODEL")
_MODEL_VARIABLE = re.compile(r"ANTHROPIC_\w*MODEL")


def settings(user_config: Path, *, unattended: bool) -> str:
    theirs = read_object(Folder(user_config), "settings.json")
    copied = {key: theirs[key] for key in _COPIED_SETTINGS if key in theirs}
    permissions = copied.get("permissions")
    rules = permissions if isinstance(permissions, dict) else {}
    kept = ("deny",) if unattended else ("allow", "ask", "deny")
    copied["permissions"] = {k: rules[k] for k in kept if k in rules}
    # A conversation that the Left key moves to Claude Code's daemon would lose its model key.
    copied["disableAgentView"] = True
    if unattended:
        # WebFetch would first ask Anthropic about the host, which the allowlist refuses.
        copied["skipWebFetchPreflight"] = True
    return json.dumps(copied | {"skipDangerousModePermissionPrompt": unattended}, indent=2)


def first_run_answers(trusted_folder: str | None, key: str = PLACEHOLDER_ENDING) -> str:
    """Return a `.claude.json` that skips the first-run dialogs. The sandbox makes trust safe."""
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [key[-20:]], "rejected": []},
        "projects": {trusted_folder: {"hasTrustDialogAccepted": True}} if trusted_folder else {},
    }
    return json.dumps(answers)


def is_trusted(env: Mapping[str, str], repo_path: str) -> bool:
    """Return whether the user has accepted Claude Code's trust dialog for this repo."""
    try:
        project = json.loads(state_file(env).read_bytes())["projects"][repo_path]
        return project["hasTrustDialogAccepted"] is True
    except (OSError, ValueError, LookupError, TypeError):
        return False


def variables(env: Mapping[str, str], config: Path) -> dict[str, str]:
    """Pass on the CLI's variables that are booleans, numbers or model names, and so not secrets."""
    passed = {
        name: value
        for name, value in env.items()
        if _OWN_VARIABLE.match(name)
        and not name.startswith("CLAUDE_CODE_USE_")  # Other providers have keys of their own.
        and (re.fullmatch(r"\d{1,9}|true|false", value) or _MODEL_VARIABLE.fullmatch(name))
    }
    own = {
        "CLAUDE_CONFIG_DIR": str(config),
        # Otherwise an address in the repo's or the managed settings would replace the sidecar's.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    }
    return passed | MODEL_TRAFFIC_ONLY | own
