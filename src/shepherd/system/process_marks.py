"""Marks a process so that all its descendants can be found later, even after they have detached.

The mark is inherited in two ways. An environment variable works on every system, but `env -i`
drops it, and servers that set their process title overwrite it. On Linux the mark is therefore
also the soft limit on file locks, which the kernel passes on but has not enforced since 2.4.25.

Sidecars import this, so it uses only the standard library.
"""

import os
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path
from zlib import crc32

VARIABLE = "SHEPHERD_PROCESS_MARK"

_RLIMIT_LOCKS = 10  # `resource` has no name for it.
_LOWEST_MARK = 2**62  # No limit that a person has set is this high.
_SOFT_LIMIT = re.compile(rb"^Max file locks +(\d+)", re.MULTILINE)


def mark_of(run_folder: Path) -> str:
    """Return the mark of one session on this machine. It is the same for each of its runs."""
    place, session = (crc32(os.fsencode(part)) for part in (run_folder.parent, run_folder.name))
    return str(_LOWEST_MARK | (place >> 2) << 32 | session)


def take(mark: str) -> dict[str, str]:
    """Mark this process, and return the variable to put in the environment of its children."""
    _set_soft_limit(int(mark))
    return {VARIABLE: mark}


def drop() -> None:
    """Remove this process's mark, so that what it starts next belongs to no session."""
    os.environ.pop(VARIABLE, None)
    if int(limit_mark(os.getpid()) or 0) >= _LOWEST_MARK:
        _set_soft_limit(resource.RLIM_INFINITY)


def limit_mark(pid: int) -> str | None:
    """Return the mark that a process carries as a resource limit, if it has one."""
    with suppress(OSError):
        if found := _SOFT_LIMIT.search(Path(f"/proc/{pid}/limits").read_bytes()):
            return found[1].decode()
    return None


def _set_soft_limit(value: int) -> None:
    if sys.platform == "linux":
        # If a lower hard limit makes this fail, the environment variable is the only mark.
        with suppress(ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (value, resource.getrlimit(_RLIMIT_LOCKS)[1]))
