"""Reads token counts from a transcript incrementally."""

import glob
import os
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, BinaryIO

import msgspec
from msgspec import Struct

from shepherd.domain.prices import FAST, MessageUsage, Tokens
from shepherd.providers.claude.files import Folder, is_conversation_id
from shepherd.providers.claude.jsonl import next_line
from shepherd.providers.hook_parts import Batch

_BATCH_BYTES = 8 * 1024 * 1024
_BATCH_LINES = 2_000
_MAX_SUBAGENT_FILES = 5_000
_SUBAGENT_FILE = re.compile(r"agent-([\w-]{1,100})\.jsonl")

Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]


class _Kind(Struct):
    type: str


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count = 0


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_creation: _CacheWrites | None = None
    speed: str | None = None


class _Message(Struct):
    id: Name
    model: Name
    usage: _Usage


class _AssistantLine(Struct):
    message: _Message
    timestamp: datetime


def transcripts(config: Folder, conversation_id: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each file of a conversation, and its sub-agent's id or ""."""
    if not is_conversation_id(conversation_id):
        return
    # There is a folder for each workspace, and pathlib takes several times as long for each.
    for name in glob.iglob(f"projects/*/{conversation_id}.jsonl", root_dir=config.path):  # noqa: PTH207
        yield name, ""
        folder = (config.path / name).with_suffix("")
        for sub in islice(folder.glob("subagents/**/*.jsonl"), _MAX_SUBAGENT_FILES):
            if found := _SUBAGENT_FILE.fullmatch(sub.name):
                yield str(sub.relative_to(config.path)), found[1]


def read_batch(file: BinaryIO, offset: int) -> Batch:
    """Read a bounded batch of complete lines. A partial last line is left for the next call."""
    if offset > file.seek(0, os.SEEK_END):
        offset = 0  # The file was replaced. Message ids prevent double counting.
    end, counted, skipped = file.seek(offset), list[MessageUsage](), 0
    while end - offset < _BATCH_BYTES and len(counted) < _BATCH_LINES and (line := next_line(file)):
        end = file.tell()
        try:
            if line.strip() and msgspec.json.decode(line, type=_Kind).type == "assistant":
                counted += _count(msgspec.json.decode(line, type=_AssistantLine))
        except (ValueError, RecursionError, OverflowError):
            skipped += 1
    return Batch(end, counted, skipped)


def _count(line: _AssistantLine) -> list[MessageUsage]:
    message, usage = line.message, line.message.usage
    if message.model == "<synthetic>":  # An API error.
        return []
    written = usage.cache_creation_input_tokens or 0
    writes = usage.cache_creation or _CacheWrites()
    written_1h = min(writes.ephemeral_1h_input_tokens, written)
    read = usage.cache_read_input_tokens or 0
    tokens = Tokens(usage.input_tokens, usage.output_tokens, read, written - written_1h, written_1h)
    model = message.model + FAST * (usage.speed == "fast")
    return [MessageUsage(message.id, model, int(line.timestamp.timestamp() * 1000), tokens)]
