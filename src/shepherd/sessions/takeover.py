"""Gives a new session its own copy of an earlier conversation. The copy has the session's id."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from shepherd.domain.errors import WrongState
from shepherd.domain.existing_work import SourceConversation
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import transcript_copy


async def copy_conversation(session: SessionRecord, workspace_path: str, folder: Path) -> None:
    """Write the copy into a folder of transcripts, unless an agent has been launched before."""
    source = session.earlier_conversation
    if source and session.state.claude_session_id is None:
        copy = folder / f"{session.id}.jsonl"
        session.copied_bytes = await asyncio.to_thread(_write, source, copy, workspace_path)


def remove_copy(session: SessionRecord, config: Path) -> None:
    """Undo `copy_conversation`, for a session whose agent never ran."""
    for copy in config.glob(f"projects/*/{session.id}.jsonl"):
        copy.unlink()
        with suppress(OSError):
            copy.parent.rmdir()


def _write(source: SourceConversation, copy: Path, workspace_path: str) -> int:
    if not Path(source.path).is_file():
        raise WrongState(
            f"Claude Code no longer has the conversation {source.id}. Start again without it."
        )
    for folder in reversed(copy.parents[:3]):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    with Path(source.path).open("rb") as file, os.fdopen(os.open(copy, flags, 0o600), "wb") as out:
        lines = _lines(file, source.size)
        out.writelines(
            transcript_copy.rewritten(lines, copy.stem, source.checkouts, workspace_path)
        )
        return out.tell()


def _lines(file: BinaryIO, size: int) -> Iterator[bytes]:
    while line := file.readline(size - file.tell()):
        yield line
