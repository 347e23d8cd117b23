"""All that Shepherd knows of Claude Code."""
