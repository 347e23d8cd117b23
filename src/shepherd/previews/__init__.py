"""Opens what listens in a workspace in the user's browser, each on an origin of its own."""
