"""What the server asks of an agent's adapter. These are part of the sidecar's link."""

from msgspec import Struct


class Send(Struct, tag="send"):
    """Give the agent a message. A repeat with the same id has no effect."""

    id: str
    text: str
    images: list[str] = []


class Interrupt(Struct, tag="interrupt"):
    with_subagents: bool
