"""`.worktreeinclude`: the ignored files, such as `.env`, that each workspace gets a copy of."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.domain.text import well_formed
from shepherd.git.git import attempt, git, join_paths, split_paths
from shepherd.system import typed_text

FILE_NAME = ".worktreeinclude"


def path_to_store(path: str) -> str:
    """Encode a path for JSON. One that is not UTF-8 becomes a NUL followed by its bytes in hex."""
    return path if well_formed(path) == path else f"\0{os.fsencode(path).hex()}"


def path_from_stored(stored: str) -> str:
    return os.fsdecode(bytes.fromhex(stored[1:])) if stored.startswith("\0") else stored


async def listed_files(repo: Path) -> list[str]:
    """Return the files that the list matches and that git ignores."""
    source = repo / FILE_NAME
    if not source.is_file():
        return []
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as patterns:
        patterns.write(typed_text.decode(source.read_bytes(), str(source)))
        patterns.flush()
        matching = await git(repo, "ls-files", "-z", "--others", "--ignored", "-X", patterns.name)
    files = join_paths(path for path in split_paths(matching) if not path.endswith("/"))
    ignored = await attempt(repo, "check-ignore", "-z", "--stdin", stdin=files)
    return split_paths(os.fsdecode(ignored.stdout))


async def copy_in(repo: Path, workspace: Path) -> list[str]:
    """Copy the listed files, and return those that were copied, as `path_to_store` gives them."""

    def copy(paths: list[str]) -> list[str]:
        copied = []
        for path in paths:
            target = workspace / path
            # The base branch may track this path, or a symlink among its parent folders.
            if os.path.lexists(target) or not target.resolve().is_relative_to(workspace.resolve()):
                continue
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(repo / path, target, follow_symlinks=False)
            except OSError as error:
                raise ToolFailed(
                    f"Could not copy {path}: {error}. Fix that, or take it out of {FILE_NAME}."
                ) from None
            copied.append(path_to_store(path))
        return copied

    return await asyncio.to_thread(copy, await listed_files(repo))
