"""A tour that needs no account: the real Claude Code, a scripted model and a sample repo."""
