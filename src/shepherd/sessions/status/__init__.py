"""Finds out what each agent is doing, from its hooks and by polling."""
