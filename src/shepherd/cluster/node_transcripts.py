"""Copies a remote agent's transcripts, which are needed for usage, conversation and resume."""

import os
from pathlib import Path

from shepherd.cluster.node_link import NodeLink
from shepherd.cluster.node_wire import MAX_TRANSCRIPTS
from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.providers import features
from shepherd.providers import registry as providers

_MAX_BYTES = 4 * 1024**3
_TAIL_BYTES = 16 * 2**20


async def fetch(
    link: NodeLink, session: SessionRecord, sizes: dict[str, int], folder: Path
) -> None:
    """Append new bytes to the copies. A copy never shrinks, even if the node's file does."""
    if sum(sizes.values()) > _MAX_BYTES:
        raise ToolFailed("Its transcripts hold over 4 GB, so no more of them is copied.")
    is_name = features.nodes_of(providers.of(session)).is_conversation_file
    async with link.copying:
        for name, size in sizes.items():
            copy = folder / name
            if is_name(name) and size > (have := _size(copy)):
                if not have and len(link.copied) >= MAX_TRANSCRIPTS:
                    continue
                link.copied.add(name)
                copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with copy.open("ab") as file:
                    await link.get("transcripts", name, have, size, file)


async def send(link: NodeLink, session: SessionRecord, folder: Path) -> None:
    support = features.nodes_of(providers.of(session))
    for copy in support.files_to_resume(folder, session.conversation_to_resume):
        with copy.open("r+b") as file:  # A node that died may have sent half a line.
            start = file.seek(max(_size(copy) - _TAIL_BYTES, 0))
            file.truncate(start + file.read().rfind(b"\n") + 1)
            file.seek(0)
            await link.put("transcripts", os.fsencode(copy.relative_to(folder)), file)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
