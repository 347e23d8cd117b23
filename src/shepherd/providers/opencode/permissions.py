"""Turns a permission mode into OpenCode's rules, of which the last that matches wins."""

from fnmatch import fnmatchcase

from shepherd.domain.responses import Json, PermissionMode
from shepherd.providers.opencode.command import REPO_FILES

_NO_EDITS = {"*": "deny"}
# Top-level rules outrank the built-in ones that keep these agents from editing.
_READ_ONLY_AGENTS = {"plan": _NO_EDITS | {".opencode/plans/*.md": "allow"}, "explore": _NO_EDITS}
# An edit of these would run as code at the next start.
_OWN_CONFIG = {f"*{name}*": "ask" for name in REPO_FILES}


def settings_for(mode: PermissionMode | None, own_rules: Json) -> Json:
    """``own_rules`` is the user's `permission`. All of it stays in force but a blanket `allow`."""
    if mode in (None, "bypassPermissions"):
        return {}
    rules = {tool: {"*": "ask"} for tool in ("bash", "webfetch", "edit")}
    if mode == "acceptEdits":
        rules["edit"] = {"*": "allow"} | _OWN_CONFIG
    for name, given in own_rules.items():
        for pattern, action in (given if isinstance(given, dict) else {"*": given}).items():
            for tool in (tool for tool in rules if fnmatchcase(tool, name)):
                if pattern != "*":
                    rules[tool].pop(pattern, None)
                    rules[tool][pattern] = action
                elif action == "deny":
                    rules[tool] = {"*": "deny"}
                else:  # As in OpenCode, this overrides the user's earlier rules.
                    rules[tool] = settings_for(mode, {})["permission"][f"{tool}*"]
    return {
        # A merge would leave one of the user's keys in its place. With the star, it comes last.
        "permission": {f"{tool}*": patterns for tool, patterns in rules.items()},
        "agent": {name: {"permission": {"edit*": no}} for name, no in _READ_ONLY_AGENTS.items()},
    }
