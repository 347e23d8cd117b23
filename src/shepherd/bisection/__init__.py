"""Finds the turn that made a command fail."""
