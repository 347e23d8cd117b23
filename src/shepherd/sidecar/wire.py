"""What a sidecar and the server say to each other, and what the spool holds.

Sidecars outlive upgrades, so the server must read every version for ever: add kinds and fields,
and change none. The link is a WebSocket. Records go up as binary frames; all else is JSON text.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, BinaryIO, Literal, NamedTuple
from zlib import crc32

from msgspec import Struct

from shepherd.domain.orders import Interrupt, Send

LINK_VERSION = 1

_HEADER = struct.Struct(">QQBII")  # seq, time, kind, length of the body, its CRC-32


class Kind(IntEnum):
    HOOK = 1  # The body is the hook's.
    HELD_HOOK = 2  # Likewise, and the agent waits for an answer. The hold's number is `seq`.
    HOLD_END = 3
    SETUP_END = 4
    EXIT = 5
    CONNECTION = 6
    QUEUE_CALL = 7  # A call of any MCP tool. Its sender waits, as for a held hook.
    STATUS_LINE = 8


class Record(NamedTuple):
    seq: int
    at: int
    kind: int
    body: bytes

    def header(self) -> bytes:
        return _HEADER.pack(self.seq, self.at, self.kind, len(self.body), crc32(self.body))

    def encode(self) -> bytes:
        return self.header() + self.body


def read_records(source: BinaryIO, max_body_bytes: int) -> Iterator[Record]:
    """Yield records up to the first that is cut off or damaged, as a crash leaves the last."""
    while len(header := source.read(_HEADER.size)) == _HEADER.size:
        seq, at, kind, length, checksum = _HEADER.unpack(header)
        body = source.read(min(length, max_body_bytes))
        if len(body) != length or crc32(body) != checksum or not 0 < seq < 2**53 or at >= 2**53:
            return
        yield Record(seq, at, kind, body)


class HoldEnd(Struct):
    hold: int
    how: Literal["answered", "dropped", "released"]


class Exit(Struct):
    code: int | None
    cut_off: bool = False  # The terminal went away or the sidecar was told to end.
    message: str = ""


class Connection(Struct, omit_defaults=True):
    host: str
    port: int
    result: Literal["allowed", "refused", "failed"]
    private_address: str | None = None  # The name is allowed, but this address of it is not.
    error: str | None = None


class Hello(Struct, tag="hello"):
    version: int
    run: int
    holds: list[int]
    key: str | None = None


class Stored(Struct, tag="stored"):
    """Every record up to ``seq`` is committed."""

    seq: int


class Respond(Struct, tag="respond"):
    """End a hold with this response or, with None, with no decision."""

    hold: int
    response: dict[str, Any] | None


class Allow(Struct, tag="allow"):
    """The whole allowlist, as it now stands."""

    hosts: list[str]


class Approval(Struct, tag="approval"):
    """Whether the steps are approved, as the records up to ``up_to`` leave them."""

    approved: bool
    up_to: int


Order = Stored | Respond | Allow | Approval | Send | Interrupt
