"""Starts from existing work: uncommitted changes, a branch, a pull request or a conversation."""
