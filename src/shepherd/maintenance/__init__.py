"""Keeps the state folder in order: clean-up, retention, backups, and repos that have moved."""
