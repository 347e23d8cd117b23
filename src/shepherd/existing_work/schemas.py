"""Request bodies for existing work."""

from shepherd.schemas import Body, Variables


class Shell(Body):
    env: Variables | None = None
