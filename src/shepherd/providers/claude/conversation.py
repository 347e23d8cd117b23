"""Reads a transcript as a conversation, a page at a time, by byte offsets."""

import base64
import json
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from shepherd.domain.responses import ConversationItem, Json, Role
from shepherd.domain.text import well_formed
from shepherd.providers.claude import jsonl, tool_calls
from shepherd.providers.claude.hook_fields import MAX_NAME_CHARS
from shepherd.providers.hook_parts import Image, Page

_WINDOW_BYTES = 512 * 1024
_MAX_SCANNED_BYTES = 32 * 1024 * 1024
_MAX_SCANNED_LINES = 100_000
_ENOUGH_ITEMS = 40
_MAX_TEXT_CHARS = 50_000
_MAX_IMAGES = 20
# An agent can forge its transcript, so no type that could hold a script is passed on.
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PASTE_TAG = re.compile(r"</?pasted_content[^<>]*>")
_INJECTED = re.compile(r"<(system-reminder|local-command-caveat)>")
_TAGGED = re.compile(r"<(command-name|command-args|summary|bash-input)>")
_NOTICE = re.compile(r"\[Request interrupted|<(task-notification|local-command|bash-std)")


class _Utterance(NamedTuple):
    role: Role
    text: str
    tool_name: str = ""
    call_id: str = ""
    image_blocks: tuple[int, ...] = ()  # Where its images are among the message's blocks.


def page_after(file: BinaryIO, start: int) -> Page:
    """Read complete lines from ``start``. A partial last line is left for the next call."""
    return _read(file, start, start + _MAX_SCANNED_BYTES, _MAX_SCANNED_LINES)[0]


def page_before(file: BinaryIO, end: int | None) -> Page:
    """Read back from ``end``, or from the last whole line, until there is enough to show."""
    size = file.seek(0, os.SEEK_END)
    start = end = _line_start(file, size if end is None else min(end, size))
    items, scanned = list[ConversationItem](), 0
    while start and len(items) < _ENOUGH_ITEMS and end - start < _MAX_SCANNED_BYTES:
        earlier, lines = _read(file, _line_start(file, max(start - _WINDOW_BYTES, 0)), start, None)
        start, items, scanned = earlier.start, earlier.items + items, scanned + lines
        if scanned >= _MAX_SCANNED_LINES:
            break
    return Page(start, end, items)


def image_at(file: BinaryIO, image_id: str) -> Image | None:
    """Return an image that an item lists. Its id is its line's offset and its block's number."""
    try:
        offset, number = map(int, image_id.split("."))
        file.seek(offset)
        source = _message(json.loads(jsonl.next_line(file) or b""))[1][number]["source"]
        image = Image(base64.b64decode(source["data"], validate=True), source["media_type"])
    except (*jsonl.MALFORMED, OSError):
        return None
    return image if image.media_type in _IMAGE_TYPES else None


def prompt_in(entry: Json) -> str | None:
    """Return what the user typed in a line, unless that is a command such as `/model`."""
    if entry["type"] != "user" or "<command-name>" in str(entry["message"]["content"])[:200]:
        return None
    return next((said.text for said in _utterances(entry) if said.role == "user"), None)


def as_typed(prompt: str) -> str:
    return _user_text(prompt)[1]


def _read(file: BinaryIO, start: int, stop: int, max_lines: int | None) -> tuple[Page, int]:
    end, items, lines = file.seek(start), list[ConversationItem](), 0
    while end < stop and lines != max_lines and (line := jsonl.next_line(file)):
        items += _items(line, end) if b'"timestamp"' in line else []
        end, lines = file.tell(), lines + 1
    return Page(start, end, items), lines


def _line_start(file: BinaryIO, offset: int) -> int:
    while offset:
        start = max(offset - 65_536, 0)
        file.seek(start)
        if (newline := file.read(offset - start).rfind(b"\n")) >= 0:
            return start + newline + 1
        offset = start
    return 0


def _items(line: bytes, offset: int) -> list[ConversationItem]:
    """Return the items to display for one line. Most of the over 20 kinds of line have none."""
    try:
        entry = json.loads(line)
        at, utterances = jsonl.time_ms(entry), list(_utterances(entry))
    except jsonl.MALFORMED:
        return []
    items = []
    for number, (role, text, tool_name, call_id, image_blocks) in enumerate(utterances):
        kept = well_formed(text[:_MAX_TEXT_CHARS])
        item: ConversationItem = {"id": f"{offset}.{number}", "role": role, "text": kept, "at": at}
        if tool_name:
            item["toolName"] = well_formed(tool_name[:MAX_NAME_CHARS])
        if call_id:
            item["toolUseId"] = well_formed(call_id[:MAX_NAME_CHARS])
        if image_blocks:
            item["images"] = [f"{offset}.{block}" for block in image_blocks]
        if len(text) > _MAX_TEXT_CHARS:
            item["truncated"] = True
        items.append(item)
    return items


def _utterances(entry: Json) -> Iterator[_Utterance]:
    kind = entry["type"]
    if entry.get("isMeta") or entry.get("isSidechain"):
        return
    if entry.get("isCompactSummary"):
        yield _Utterance("notice", "The conversation was compacted.")
        return
    if (kind, entry.get("subtype"), entry.get("level")) == ("system", "informational", "warning"):
        # For example, the reason why a message was refused.
        yield _Utterance("notice", str(entry["content"]))
        return
    kind, blocks = _message(entry)
    images = tuple(n for n, block in enumerate(blocks) if block["type"] == "image")[:_MAX_IMAGES]
    for block in blocks:
        if block["type"] == "tool_use":
            name = str(block["name"])
            summary = tool_calls.summarise(name, block["input"], entry.get("cwd", ""))
            yield _Utterance("tool", summary, name, str(block.get("id", "")))
        elif block["type"] == "text" and kind == "assistant":
            is_error = entry.get("isApiErrorMessage")
            yield _Utterance("notice" if is_error else "assistant", str(block["text"]))
        elif block["type"] == "text":
            role, text = _user_text(block["text"])
            if text:
                yield _Utterance(role, text, image_blocks=images)
                images = ()
    if images and kind == "user":
        yield _Utterance("user", "", image_blocks=images)


def _message(entry: Json) -> tuple[str, list[Json]]:
    """Return the sender and the blocks of a line's message. Other lines have no blocks."""
    kind = entry["type"]
    if kind == "attachment" and entry["attachment"]["type"] == "queued_command":  # Sent mid-turn.
        return "user", jsonl.blocks(entry["attachment"]["prompt"])
    return kind, jsonl.blocks(entry["message"]["content"]) if kind in ("user", "assistant") else []


def _user_text(text: str) -> tuple[Role, str]:
    text = PASTE_TAG.sub("", "".join(_split_at(_INJECTED, text)[::2])).strip()
    role: Role = "notice" if _NOTICE.match(text) else "user"
    if text.startswith(("<command-", "<bash-", "<task-notification", "<local-command")):
        return role, " ".join(_split_at(_TAGGED, text)[1::2]).strip()
    return role, text.strip("[]") if role == "notice" else text


def _split_at(opening: re.Pattern[str], text: str) -> list[str]:
    """Split text into parts that alternate between outside and inside these elements.

    A single regex for a whole element would take quadratic time on many unclosed tags.
    """
    parts, done, unclosed = [], 0, set()
    for found in opening.finditer(text):
        if found.start() < done or found[1] in unclosed:
            continue
        closing = f"</{found[1]}>"
        if (end := text.find(closing, found.end())) < 0:
            unclosed.add(found[1])
        else:
            parts += [text[done : found.start()], text[found.end() : end]]
            done = end + len(closing)
    return [*parts, text[done:]]
