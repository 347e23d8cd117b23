"""Where Claude Code keeps its settings and transcripts."""

from collections.abc import Mapping
from pathlib import Path

CONFIG_VARIABLE = "CLAUDE_CONFIG_DIR"


def config_dir(env: Mapping[str, str]) -> Path:
    return Path(env.get(CONFIG_VARIABLE) or Path(env.get("HOME") or Path.home()) / ".claude")


def state_file(env: Mapping[str, str]) -> Path:
    """Return the file with the answers to first-run and trust dialogs, and some settings."""
    return Path(env.get(CONFIG_VARIABLE) or env.get("HOME") or Path.home()) / ".claude.json"
