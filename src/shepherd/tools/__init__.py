"""One door each to git, tmux and the operating system."""
