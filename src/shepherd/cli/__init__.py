"""The `shepherd` command."""
