"""Tells the user by Web Push or a webhook that an agent needs them."""
