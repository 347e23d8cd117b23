"""Sets a repo up for Shepherd, and says what a new session there would leave out."""
