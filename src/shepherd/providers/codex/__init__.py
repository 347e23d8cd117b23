"""Codex, which is followed through the JSON-RPC between its terminal UI and its app server."""
