"""Runs sessions on the nodes of a Nomad cluster."""
