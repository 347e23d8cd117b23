"""What is shared by the providers whose CLI has a control channel.

An adapter runs in the sidecar. It starts the CLI, turns what the channel carries into reports, and
passes answers, messages and interrupts back.
"""
