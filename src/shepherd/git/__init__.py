"""All git commands."""
