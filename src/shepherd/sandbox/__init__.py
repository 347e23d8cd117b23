"""Confines an agent with bubblewrap, seccomp and resource caps."""
