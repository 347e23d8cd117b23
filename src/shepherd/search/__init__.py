"""Full-text search over prompts, answers, commands and changed files."""
