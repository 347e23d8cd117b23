"""The records of a node's warm workspaces, which all of its jobs share under one lock."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from shepherd.cluster import node_wire as wire
from shepherd.node import folders
from shepherd.system.files import is_locked, remove_tree, take_lock, write_private
from shepherd.warm_workspaces.rules import MAX_KINDS

_MAX_AGE_S = 3 * 86_400
_RETRY_S = 0.05
_RECORD = "spare.json"


class Spare(msgspec.Struct, kw_only=True):
    path: str  # It stays here until it goes to the trash.
    label: wire.SpareLabel
    made_at: float
    port: int | None
    teardown: str | None
    teardown_timeout_s: float
    # One that is `unfinished` and whose folder no job has locked is waste.
    state: Literal["unfinished", "ready", "taken"] = "unfinished"
    taken_by: tuple[str, int] = ("", 0)  # The session and its run.
    problem: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def is_usable(self) -> bool:
        """A power cut can lose what `setup` wrote, so none is used after a reboot."""
        oldest = max(psutil.boot_time(), time.time() - _MAX_AGE_S)
        return self.state == "ready" and self.made_at > oldest

    @property
    def is_being_prepared(self) -> bool:
        return self.state == "unfinished" and is_locked(self.folder / folders.LOCK_FILE)

    def save(self) -> None:
        """This is durable, because one that an agent has worked in must never look unused."""
        write_private(self.folder / _RECORD, msgspec.json.encode(self), durable=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@asynccontextmanager
async def locked(home: folders.NodeHome) -> AsyncIterator[list[Spare]]:
    """Yield the spares, newest first. No other job changes one during the block."""
    # Not in a thread, which could get the lock after this task was cancelled, and never free it.
    while (held := take_lock(home.warm / folders.LOCK_FILE)) is None:
        await asyncio.sleep(_RETRY_S)
    try:
        spares = []
        for folder in filter(Path.is_dir, home.warm.iterdir()):
            if not (folder / _RECORD).exists():  # Its job died before it had written anything.
                remove_tree(folder)
                continue
            with suppress(msgspec.DecodeError):  # It belongs to a later release.
                spare = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Spare)
                spare.path = str(folder)
                spares.append(spare)
        yield sorted(spares, key=lambda spare: -spare.made_at)
    finally:
        os.close(held)


def unwanted(spares: list[Spare], label: wire.SpareLabel, count: int) -> list[Spare]:
    """Choose those to remove, given what the server wants now for one repo and base branch."""
    kept, extra = Counter({label.kind: 0}), []
    for spare in spares:
        if spare.state == "taken" or spare.is_being_prepared:
            continue
        own = spare.label
        if not spare.is_usable:
            extra.append(spare)
        elif own.base == label.base:
            has_room = kept[own.kind] < count and (own.kind in kept or len(kept) < MAX_KINDS)
            if has_room and own.version == label.version:
                kept[own.kind] += 1
            else:
                extra.append(spare)
    return extra
