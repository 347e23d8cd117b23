"""Processes, files, time, tmux and the other services of the operating system."""
