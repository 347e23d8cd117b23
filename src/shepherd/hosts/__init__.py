"""The hosts that agents run on, and the checks of those hosts."""
