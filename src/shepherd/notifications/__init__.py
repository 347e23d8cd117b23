"""Notifies the user by Web Push or a webhook when an agent needs them."""
