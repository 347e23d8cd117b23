"""What runs on a cluster's node: one job for each session, which does as the server says."""
