"""The request body for a bisection."""

from shepherd.schemas import Body, Command


class NewBisection(Body):
    command: Command
