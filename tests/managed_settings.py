"""Gives one stage an administrator's settings, without touching this machine's `/etc`."""

import json
from pathlib import Path


def with_managed_settings(stage, files):
    """Run the stage's next server, and so its agents, with these files in /etc/claude-code."""
    folder = stage.folder / "managed"
    for name, settings in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    stage.server_prefix = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    for entry in Path("/etc").iterdir():
        if entry.name != "claude-code":
            stage.server_prefix += ["--ro-bind-try", str(entry), str(entry)]
    stage.server_prefix += ["--ro-bind", str(folder), "/etc/claude-code"]
    return stage
