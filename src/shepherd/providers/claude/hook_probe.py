"""Finds out whether hooks arrive, by starting Claude Code once and having it exit.

Many settings can silence hooks, and some are in no file that Shepherd can read. A probe runs under
all of them. It has no tools and calls no model. Its SessionStart hook is a command, and its
SessionEnd hook goes over HTTP with the token, as the hook that guards each tool call does.
"""

from dataclasses import dataclass

# Interactive, so that Claude Code asks whether to trust the folder before it runs the repo's hooks.
INTERACTIVE_ARGUMENTS = ("--tools", "", "--strict-mcp-config", "--", "/exit")
# These need no terminal and exit on empty input, but they skip the folder trust dialog.
HEADLESS_ARGUMENTS = (
    "--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
    "--tools", "",
)  # fmt: skip
VARIABLES = {
    "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1",  # Leave no transcript and no history entry.
    "CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS": "30000",  # The default is too short under load.
}


@dataclass
class Evidence:
    """Which hooks have arrived from a probe."""

    command_hook: bool = False
    http_hook: bool = False
    hook_without_token: bool = False

    def record(self, event: object) -> None:
        """Record a hook that came with the right token."""
        if event == "SessionStart":
            self.command_hook = True
        else:
            self.http_hook = True

    @property
    def problem(self) -> str | None:
        """Why hooks do not work and which setting to check, or None if they work."""
        if self.http_hook:
            return None
        if self.hook_without_token:
            return (
                "Claude Code sends hooks without Shepherd's token. If its settings have "
                "httpHookAllowedEnvVars, add SHEPHERD_TOKEN to that list."
            )
        if self.command_hook:
            return (
                "Claude Code sends no HTTP hooks. If its settings have allowedHttpHookUrls, add "
                "http://127.0.0.1:* to that list."
            )
        return (
            "Claude Code runs none of Shepherd's hooks. Look for disableAllHooks or "
            "allowManagedHooksOnly in your, the repo's and the managed settings."
        )
