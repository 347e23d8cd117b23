"""Lands finished work: merges it, tests it, and moves the base branch."""
