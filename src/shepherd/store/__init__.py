"""The SQLite database: one module for each table."""
