"""Several attempts at one task: starting them, comparing them, and keeping one."""
