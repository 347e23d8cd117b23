"""Reads the head of the plainest kind of POST, which is what a hook is, without an HTTP library.

Whatever is in the least unusual is left to one.
"""

import re
from functools import lru_cache
from typing import NamedTuple

END_OF_HEAD = b"\r\n\r\n"
MAX_HEAD_BYTES = 4_096

_LENGTH = re.compile(rb"\r\n[Cc]ontent-[Ll]ength: ([0-9]{1,9})(?=\r\n|\Z)")
_HEAD = re.compile(rb"POST (/[\w/-]+) HTTP/1\.1((?:\r\n[\w-]+:[ -~]*)+)")
_UNUSUAL = {b"content-length", b"cookie", b"expect", b"transfer-encoding", b"upgrade"}


class PlainPost(NamedTuple):
    target: bytes
    headers: dict[bytes, bytes]  # Shared by all requests with this head, so never changed.


def read_head(head: bytes) -> tuple[PlainPost, int] | None:
    """Take a head without its blank line, and return the request and the length of its body."""
    if len(head) > MAX_HEAD_BYTES or len(parts := _LENGTH.split(head)) != 3:
        return None
    post = _read_rest(parts[0] + parts[2])
    return (post, int(parts[1])) if post else None


def response(status: int, body: bytes) -> bytes:
    head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


@lru_cache(maxsize=256)  # But for its length, an agent's head is the same each time.
def _read_rest(head: bytes) -> PlainPost | None:
    found = _HEAD.fullmatch(head)
    if not found:
        return None
    lines = [line.partition(b":") for line in found[2].split(b"\r\n")[1:]]
    headers = {name.lower(): value.strip() for name, _, value in lines}
    kept_open = headers.get(b"connection", b"keep-alive").lower() == b"keep-alive"
    is_plain = kept_open and len(headers) == len(lines) and _UNUSUAL.isdisjoint(headers)
    return PlainPost(found[1], headers) if is_plain and b"host" in headers else None
