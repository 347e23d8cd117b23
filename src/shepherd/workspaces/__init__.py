"""Repos, their configuration, and each session's own copy: a worktree or a clone."""
