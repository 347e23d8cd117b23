"""Diffs, comments, collisions and the automatic reviewer."""
