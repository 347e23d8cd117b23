"""Measures the disk usage of files and folders."""

import os
from collections.abc import Sequence
from pathlib import Path

from shepherd.system import processes

_PATHS_PER_CALL = 500


async def sizes_of(paths: Sequence[Path]) -> dict[Path, int]:
    """Return each path's size in bytes, or 0 if it is missing. No path may be inside another.

    This runs `du`, because a walk in a thread would compete with the event loop for the GIL.
    """
    sizes = dict.fromkeys(paths, 0)
    there = [str(path) for path in sizes if os.path.lexists(path)]
    for start in range(0, len(there), _PATHS_PER_CALL):
        argv = ["du", "-sk", *there[start : start + _PATHS_PER_CALL]]
        done = await processes.run(
            argv, env={"PATH": os.environ.get("PATH", os.defpath)}, timeout_s=100
        )
        for line in os.fsdecode(done.stdout).split("\n"):
            kilobytes, _, name = line.partition("\t")
            if kilobytes.isdecimal() and Path(name) in sizes:
                sizes[Path(name)] = int(kilobytes) * 1024
    return sizes
