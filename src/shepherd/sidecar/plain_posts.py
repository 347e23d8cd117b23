"""Reads the head of the plainest kind of POST, which is what a hook is, without an HTTP library.

Whatever is in the least unusual is left to one.
"""

import re
from typing import NamedTuple

END_OF_HEAD = b"\r\n\r\n"
MAX_HEAD_BYTES = 4_096

_LENGTH = re.compile(rb"\r\n[Cc]ontent-[Ll]ength: ([0-9]{1,9})(?=\r\n|\Z)")
_HEAD = re.compile(rb"POST (/[\w/-]+) HTTP/1\.1((?:\r\n[\w-]+:[ -~]*)+)")
_UNUSUAL = {b"content-length", b"cookie", b"expect", b"transfer-encoding", b"upgrade"}


class PlainPost(NamedTuple):
    target: bytes
    headers: dict[bytes, bytes]  # Shared by the requests that have this head.


class Posts:
    """The requests of one connection. But for its length, each has the head of the last."""

    def __init__(self) -> None:
        self._post: PlainPost | None = None
        self._before = self._after = b""  # What stood on either side of the last one's length.

    def read(self, data: bytes) -> tuple[PlainPost | None, int, bytes]:
        """Return the request if it is plain, the length of its body, and what follows its head."""
        if self._post and data.startswith(self._before):
            start = len(self._before)
            end = data.find(b"\r", start, start + 10)
            if (
                end > 0
                and (digits := data[start:end]).isdigit()
                and data.startswith(self._after, end)
            ):
                return self._post, int(digits), data[end + len(self._after) :]
        head, is_whole, rest = data.partition(END_OF_HEAD)
        found = _LENGTH.search(head) if is_whole and len(head) <= MAX_HEAD_BYTES else None
        self._post = found and _read_rest(head[: found.start()] + head[found.end() :])
        if not (found and self._post):
            return None, 0, b""
        self._before, self._after = head[: found.start(1)], head[found.end() :] + END_OF_HEAD
        return self._post, int(found[1]), rest


def response(status: int, body: bytes) -> bytes:
    head = b"HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def _read_rest(head: bytes) -> PlainPost | None:
    found = _HEAD.fullmatch(head)
    if not found:
        return None
    lines = [line.partition(b":") for line in found[2].split(b"\r\n")[1:]]
    headers = {name.lower(): value.strip() for name, _, value in lines}
    kept_open = headers.get(b"connection", b"keep-alive").lower() == b"keep-alive"
    is_plain = kept_open and len(headers) == len(lines) and _UNUSUAL.isdisjoint(headers)
    return PlainPost(found[1], headers) if is_plain and b"host" in headers else None
