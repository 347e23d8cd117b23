"""The request body for a verification."""

from shepherd.schemas import Body


class NewVerification(Body):
    """With `fresh`, no earlier run is reused."""

    fresh: bool = False
