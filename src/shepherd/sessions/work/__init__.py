"""A session's work: when snapshots are taken, and scratch checkouts of them."""
