"""A checkpoint for each turn, and the rewinds and forks that start from one."""
