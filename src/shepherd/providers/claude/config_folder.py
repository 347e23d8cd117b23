"""Where Claude Code keeps its settings and transcripts."""

from collections.abc import Mapping
from pathlib import Path


def config_dir(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home()) / ".claude")


def state_file(env: Mapping[str, str]) -> Path:
    """Return the file with the answers to first-run and trust dialogs, and some settings."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or env.get("HOME") or Path.home()) / ".claude.json"
