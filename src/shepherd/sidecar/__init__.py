"""The process that runs one agent, takes its hooks and forwards them to the server."""
