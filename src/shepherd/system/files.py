"""Private files and the locks that show whether a process is alive."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

_PROBE_TIMEOUT_S = 0.2


def write_private(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Atomically write a file that only its owner can read.

    ``durable`` adds an fsync. Without it, a power cut can leave the file filled with zeros.
    """
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        temporary.replace(path)
    except OSError:
        temporary.unlink()
        raise


def take_lock(path: Path) -> int | None:
    """Lock the file and return the descriptor that holds the lock, or None if it is taken."""
    return _lock(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))


def lock_folder(path: Path) -> bool:
    """Lock a folder until the process ends. Return False if another process has locked it."""
    try:
        return _lock(os.open(path, os.O_RDONLY)) is not None
    except OSError:  # NFS can lock only files.
        return True


def _lock(descriptor: int) -> int | None:
    # Retry briefly, because `is_locked` takes the lock for an instant.
    deadline = time.monotonic() + _PROBE_TIMEOUT_S
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            if time.monotonic() > deadline:
                os.close(descriptor)
                return None
            time.sleep(0.005)


def is_locked(path: Path) -> bool:
    """Say whether a process has locked this file or folder."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def remove_tree(path: Path) -> None:
    """Remove a tree, including read-only folders such as Go's caches. Symlinks are not followed."""
    import shutil  # Imported lazily, because every sidecar loads this module.

    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                with suppress(OSError):
                    folder.chmod(0o700)
    with suppress(FileNotFoundError):
        shutil.rmtree(path)
