"""Tasks that wait for an agent, and the scheduler that starts them."""
