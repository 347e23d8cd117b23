"""The user's permission rules, which answer requests by themselves."""
