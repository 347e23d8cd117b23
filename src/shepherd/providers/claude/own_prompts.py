"""The prompts that Claude Code submits by itself to continue a task."""

_OPENINGS = ("<task-notification>", "Your claude.ai usage limit has reset.")


def is_own_prompt(prompt: str) -> bool:
    return prompt.startswith(_OPENINGS)
