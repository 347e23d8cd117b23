"""Tokens and their cost, the plan's limits, and budgets."""
