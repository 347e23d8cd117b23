"""Gives a new session its own copy of an earlier conversation. The copy has the session's id."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from shepherd.domain.errors import WrongState
from shepherd.domain.existing_work import SourceConversation
from shepherd.providers.claude import transcript_copy


def remove_copy(config: Path, copy_id: str) -> None:
    for copy in config.glob(f"projects/*/{copy_id}.jsonl"):
        copy.unlink()
        with suppress(OSError):
            copy.parent.rmdir()


def write_copy(source: SourceConversation, new_id: str, folder: Path, workspace_path: str) -> int:
    copy = folder / f"{new_id}.jsonl"
    if not Path(source.path).is_file():
        raise WrongState(
            f"Claude Code no longer has the conversation {source.id}. Start again without it."
        )
    for parent in reversed(copy.parents[:3]):
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    with Path(source.path).open("rb") as file, os.fdopen(os.open(copy, flags, 0o600), "wb") as out:
        lines = _lines(file, source.size)
        out.writelines(transcript_copy.rewritten(lines, new_id, source.checkouts, workspace_path))
        return out.tell()


def _lines(file: BinaryIO, size: int) -> Iterator[bytes]:
    while line := file.readline(size - file.tell()):
        yield line
