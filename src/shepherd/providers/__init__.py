"""The code that is specific to one agent CLI."""
