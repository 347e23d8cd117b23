"""Lead agents, which split their work into backlog tasks."""
