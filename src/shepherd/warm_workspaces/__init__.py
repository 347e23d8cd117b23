"""Workspaces whose `setup` has run before a session needs them."""
