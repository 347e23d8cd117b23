"""Any CLI that is known only by its terminal, from a definition in `config.toml` or a preset."""
