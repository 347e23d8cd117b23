"""Reads the file that an agent asks to overwrite, on the machine where that agent runs."""

import errno
from pathlib import Path

from shepherd.domain.responses import ExistingFile
from shepherd.system.folders import Folder

MAX_BYTES = 1_000_000


def unknown(why: str) -> ExistingFile:
    return {"exists": None, "content": None, "note": why}


def read(file_path: str, workspace: Path, *, sandboxed: bool) -> ExistingFile:
    """Return the file's current content, or the reason why it cannot be shown.

    For a sandboxed agent, only regular files in its workspace are read, and no symlink is followed.
    """
    path = Path(file_path)
    if not path.is_absolute():
        return unknown("Its path is not absolute.")
    folder, name = Folder(path.parent), path.name
    if sandboxed:
        roots = (workspace, workspace.parent.resolve() / workspace.name)
        root = next((root for root in roots if path.is_relative_to(root)), None)
        if root is None or ".." in path.parts:
            return unknown("Shepherd reads nothing outside a sandboxed agent's workspace.")
        folder, name = Folder(root.parent, sandboxed=True), str(path.relative_to(root.parent))
    try:
        # Merely opening a device can have side effects.
        if not sandboxed and path.exists() and not path.is_file():
            return _unreadable("It is not a regular file.")
        with folder.open(name) as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return {"exists": False, "content": None, "note": None}
    except OSError as error:
        if error.errno is None:
            return _unreadable("It is not a regular file.")
        if error.errno == errno.ELOOP:
            return unknown("Its path goes through a symbolic link, which could lead anywhere.")
        return unknown(f"It could not be read: {error.strerror}.")
    except ValueError:
        return unknown("Its path is not a valid one.")
    if len(data) > MAX_BYTES:
        return _unreadable("It is larger than 1 MB.")
    try:
        return {"exists": True, "content": data.decode(), "note": None}
    except UnicodeDecodeError:
        return _unreadable("It is not UTF-8 text.")


def _unreadable(why: str) -> ExistingFile:
    return {"exists": True, "content": None, "note": why}
