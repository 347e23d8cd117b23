"""OpenCode, which is followed through a plugin of its terminal UI."""
