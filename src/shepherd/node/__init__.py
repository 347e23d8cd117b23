"""The code that runs on a cluster node: one job for each session, controlled by the server."""
