"""The code that is specific to Claude Code."""
