"""Checks the flags that a user adds to Claude Code's command line."""

from collections.abc import Sequence

from shepherd.domain.errors import BadInput

_NOT_INTERACTIVE = "Shepherd supervises an interactive agent."
_CONVERSATION = "Shepherd chooses the conversation. Use `shepherd resume` to continue one."
_WORKSPACE = "Shepherd gives the agent its own workspace and terminal."
_PERMISSION_MODE = "Use Shepherd's own option for the permission mode."
# Each of these would hide the agent from Shepherd, or make what Shepherd shows of it untrue.
_REFUSED = {
    "--": "Shepherd adds the prompt itself.",
    "--settings": "Shepherd's hooks use that flag. Put yours in .claude/settings.local.json.",
    "--bare": "It turns hooks off.",
    "--model": "Use Shepherd's own option for the model.",
    "--effort": "Use Shepherd's own option for the effort.",
    **dict.fromkeys(("--permission-mode", "--dangerously-skip-permissions"), _PERMISSION_MODE),
    **dict.fromkeys(("-p", "--print", "--bg", "--background", "--remote"), _NOT_INTERACTIVE),
    **dict.fromkeys(("-w", "--worktree", "--tmux"), _WORKSPACE),
    **dict.fromkeys(("-c", "--continue", "-r", "--resume", "--from-pr"), _CONVERSATION),
    **dict.fromkeys(("--session-id", "--fork-session", "--teleport"), _CONVERSATION),
}


def check(args: Sequence[str], *, build_queue: bool) -> None:
    """Raise BadInput unless Shepherd can supervise an agent that has these arguments."""
    if args and not args[0].startswith("-"):
        raise BadInput(f"`{args[0]}` is not a flag. An agent's arguments must start with one.")
    flag = ""
    for arg in args:
        value = arg
        if arg.startswith("-"):
            flag, _, value = arg.partition("=")
        if why := _REFUSED.get(flag):
            raise BadInput(f"`{flag}` cannot be passed to the agent. {why}")
        if build_queue and flag.startswith("--append-system-prompt"):
            raise BadInput(f"A build queue uses `{flag}` itself. Put that text in the prompt.")
        if flag == "--add-dir" and value.startswith(("..", "~")):
            raise BadInput(
                f"The agent runs in its own workspace, where `{value}` is another folder. "
                "Give --add-dir the whole path."
            )
