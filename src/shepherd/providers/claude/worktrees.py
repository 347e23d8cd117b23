"""Keeps Claude Code from moving an agent's work out of its workspace.

Claude Code makes its own worktrees below the main checkout's `.claude/worktrees/`, where no
snapshot, diff or landing would see the work.
"""

import shlex
from typing import Any

# These rules apply even when hooks are off. `isolation` is "worktree" or "remote".
DENIED_TOOLS = ("EnterWorktree", "Agent(isolation:*)")

_REFUSAL = (
    "This session already has a workspace of its own, and Shepherd keeps only the work in it. "
    "Work in the current folder, and use sub-agents that have no isolation."
)


def with_guard(overlay: dict[str, Any]) -> dict[str, Any]:
    """Add settings that also refuse the worktrees which are created without a tool call.

    A sub-agent's definition or a workflow can ask for one, and a session that is sent to the
    background refuses to edit files until it has one.
    """
    refuse = {"type": "command", "command": f"echo {shlex.quote(_REFUSAL)} >&2; exit 2"}
    hooks = overlay["hooks"] | {"WorktreeCreate": [{"hooks": [refuse]}]}
    return overlay | {"hooks": hooks, "worktree": {"bgIsolation": "none"}}
