"""Build queues: the steps that an agent proposes and the user approves."""
