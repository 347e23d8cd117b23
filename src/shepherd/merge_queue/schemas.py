"""The request body for a landing."""

from shepherd.domain.shipping_responses import LandMethod
from shepherd.schemas import Body, Command, Commit, Line


class NewLanding(Body):
    head: Commit | None = None
    method: LandMethod | None = None
    message: Command | None = None
    send_back: bool = True
    from_branch: Line | None = None
    onto: Line | None = None
    verify: bool = True
