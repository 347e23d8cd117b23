"""The request body for signing in."""

from shepherd.schemas import Body, Line


class SignIn(Body):
    code: Line
    bind: bool = False
