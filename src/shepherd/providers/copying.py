"""What the providers share to copy a conversation. Its files are as untrusted as its agent."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from shepherd.domain.errors import WrongState
from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.system.folders import Folder

# What reading an entry of an unexpected form can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_MAX_FILE_BYTES = 2**30
_MAX_LINE_BYTES = 64 * 2**20


class CannotCopy(WrongState):
    pass


def gone(cli: str) -> CannotCopy:
    return CannotCopy(f"{cli} no longer has that conversation.")


def unknown_form(cli: str) -> CannotCopy:
    return CannotCopy(f"{cli} has stored that conversation in a form that Shepherd does not know.")


def folder_of(source: ConversationSource) -> Folder:
    return Folder(Path(source.config), source.sandboxed, source.subfolder)


def entries(file: BinaryIO) -> Iterator[Json]:
    """Parse a file of JSON lines. One that a crash has cut off is skipped, as the CLIs do."""
    if file.seek(0, os.SEEK_END) > _MAX_FILE_BYTES:
        raise CannotCopy("That conversation holds over 1 GB, which is too much to copy.")
    file.seek(0)
    while line := file.readline(_MAX_LINE_BYTES):
        if len(line) == _MAX_LINE_BYTES:
            raise CannotCopy("That conversation has a message of over 64 MB.")
        with suppress(json.JSONDecodeError, UnicodeDecodeError):
            yield json.loads(line)


def as_line(entry: Json) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def write(target: Folder, name: str, lines: Iterable[bytes]) -> int:
    """Write a copy, and return its size."""
    with target.replacing(name) as file:
        file.writelines(lines)
        return file.tell()


def path_rewriter(old_folders: Sequence[str], new_folder: str) -> Callable[[str], str]:
    """Return a function that replaces those folders in a text, but no longer names like them."""
    longest_first = "|".join(map(re.escape, sorted(old_folders, key=len, reverse=True)))
    # In JSON that is quoted as text, a line can start after the two characters `\n`.
    pattern = re.compile(rf"(?:(?<![\w.-])|(?<=\\[nt]))(?:{longest_first})(?![\w-]|\.\w)")
    return lambda text: pattern.sub(lambda _: new_folder, text)


def with_paths(value: Any, move: Callable[[str], str]) -> Any:
    """Rewrite every text in a JSON value, except for encoded data and signed blocks."""
    if isinstance(value, str):
        return move(value)
    if isinstance(value, list):
        return [with_paths(item, move) for item in value]
    if isinstance(value, dict) and value.get("type") not in ("base64", "thinking"):
        return {move(key): with_paths(item, move) for key, item in value.items()}
    return value
