"""Build queues: the steps that an agent proposes and its user approves."""
