"""Reads a transcript as a conversation, a page at a time, by byte offsets."""

import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO, NamedTuple

from shepherd.claude import tool_calls
from shepherd.claude.files import next_line
from shepherd.domain.shapes import ConversationItem, Json, Role
from shepherd.domain.text import well_formed

_WINDOW_BYTES = 512 * 1024
_MAX_SCANNED_BYTES = 32 * 1024 * 1024
_ENOUGH_ITEMS = 40
_MAX_TEXT_CHARS = 50_000
_WRAPPER = re.compile(r"</?pasted_content[^>]*>")
_INJECTED = re.compile(r"<(system-reminder|local-command-caveat)>.*?</\1>", re.DOTALL)
_TAGGED = re.compile(r"<(command-name|command-args|summary|bash-input)>(.*?)</\1>", re.DOTALL)
_NOTICE = re.compile(r"\[Request interrupted|<(task-notification|local-command|bash-std)")


class Page(NamedTuple):
    start: int
    end: int
    items: list[ConversationItem]


def page_after(file: BinaryIO, start: int, stop: int | None = None) -> Page:
    """Read whole lines from ``start`` on. Half a line at the end is left for the next call."""
    end, items = start, list[ConversationItem]()
    file.seek(start)
    while end < (start + _MAX_SCANNED_BYTES if stop is None else stop):
        if (line := next_line(file)) is None:
            break
        items += _items(line, end)
        end = file.tell()
    return Page(start, end, items)


def page_before(file: BinaryIO, end: int | None) -> Page:
    """Read back from ``end``, or from the last whole line, until there is enough to show."""
    size = file.seek(0, os.SEEK_END)
    start = end = _line_start(file, size if end is None else min(end, size))
    items: list[ConversationItem] = []
    while start and len(items) < _ENOUGH_ITEMS and end - start < _MAX_SCANNED_BYTES:
        earlier = page_after(file, _line_start(file, max(start - _WINDOW_BYTES, 0)), start)
        start, items = earlier.start, earlier.items + items
    return Page(start, end, items)


def _line_start(file: BinaryIO, offset: int) -> int:
    while offset:
        start = max(offset - 65_536, 0)
        file.seek(start)
        if (newline := file.read(offset - start).rfind(b"\n")) >= 0:
            return start + newline + 1
        offset = start
    return 0


def _items(line: bytes, offset: int) -> list[ConversationItem]:
    """Return what one line shows. There are over 20 kinds, and most show nothing."""
    try:
        entry = json.loads(line)
        at = int(datetime.fromisoformat(entry["timestamp"]).timestamp() * 1000)
        said = list(_said(entry))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        return []
    items = []
    for number, (role, text, tool_name) in enumerate(said):
        kept = well_formed(text[:_MAX_TEXT_CHARS])
        item: ConversationItem = {"id": f"{offset}.{number}", "role": role, "text": kept, "at": at}
        if tool_name:
            item["toolName"] = well_formed(tool_name)
        if len(text) > _MAX_TEXT_CHARS:
            item["truncated"] = True
        items.append(item)
    return items


def _said(entry: Json) -> Iterator[tuple[Role, str, str | None]]:
    kind = entry["type"]
    if entry.get("isMeta") or entry.get("isSidechain"):
        return
    if entry.get("isCompactSummary"):
        yield "notice", "The conversation was compacted.", None
        return
    if kind == "attachment" and entry["attachment"]["type"] == "queued_command":  # Sent mid-turn.
        kind, content = "user", entry["attachment"]["prompt"]
    elif kind in ("user", "assistant"):
        content = entry["message"]["content"]
    else:
        return
    blocks: list[Json] = (
        [{"type": "text", "text": content}] if isinstance(content, str) else content
    )
    for block in blocks:
        if block["type"] == "tool_use":
            name = str(block["name"])
            yield "tool", tool_calls.summarise(name, block["input"], entry.get("cwd", "")), name
        elif block["type"] == "text" and kind == "assistant":
            yield (
                "notice" if entry.get("isApiErrorMessage") else "assistant",
                str(block["text"]),
                None,
            )
        elif block["type"] == "text":
            role, text = _user_text(block["text"])
            if text:
                yield role, text, None


def _user_text(text: str) -> tuple[Role, str]:
    text = _WRAPPER.sub("", _INJECTED.sub("", text)).strip()
    role: Role = "notice" if _NOTICE.match(text) else "user"
    if text.startswith(("<command-", "<bash-", "<task-notification", "<local-command")):
        return role, " ".join(words for _, words in _TAGGED.findall(text)).strip()
    return role, text.strip("[]") if role == "notice" else text
