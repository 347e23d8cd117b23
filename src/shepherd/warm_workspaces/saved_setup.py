"""The folder that keeps what one run of `setup` has made. No sandbox can see it."""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from shepherd.domain.errors import ToolFailed
from shepherd.domain.responses import SandboxProfile
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line
from shepherd.sessions.work import scratch
from shepherd.system import processes
from shepherd.system.files import remove_tree, write_private
from shepherd.warm_workspaces.setup_trace import Trace

_COPY_TIMEOUT_S = 1_800


class Summary(msgspec.Struct, kw_only=True):
    repo_path: str
    base_branch: str
    commit: str  # The commit of the base that `setup` ran on.
    sandbox_profile: SandboxProfile
    setup: str
    included: dict[str, int]
    made_at: int
    trace: Trace
    unusable_because: str | None = None  # It is kept with no files, so that it is not made again.
    has_failed: bool = False  # It is made again when the base has moved.


class SavedSetup(NamedTuple):
    """The summary is written last and removed first, so a folder that has one is complete."""

    folder: Path

    @property
    def _summary_file(self) -> Path:
        return self.folder / "summary.json"

    def summary(self) -> Summary | None:
        with suppress(OSError, ValueError, msgspec.ValidationError):
            return msgspec.convert(json.loads(self._summary_file.read_bytes()), Summary)
        return None

    def save(self, place: SessionRecord, summary: Summary) -> None:
        """Move what `setup` has written out of the checkout. This blocks."""
        checkout, files = Path(place.own_workspace.path), self.folder / "files"
        self.folder.mkdir(mode=0o700)
        if not summary.unusable_because:
            files.mkdir(mode=0o700)
            for name in summary.trace.written:
                (files / name).parent.mkdir(parents=True, exist_ok=True)
                (checkout / name).rename(files / name)
            if place.sandboxed:  # Many tools install into the sandbox's private home.
                checkout.with_name("home").rename(self.folder / "home")
        # Unlike msgspec, `json` can encode a path that is not UTF-8.
        write_private(self._summary_file, json.dumps(msgspec.to_builtins(summary)).encode())

    async def copy_into(self, place: SessionRecord, summary: Summary) -> None:
        """Fill a new checkout, in which nothing has run yet."""
        checkout = Path(place.own_workspace.path).resolve()
        for parent in {(checkout / name).parent for name in summary.trace.written}:
            if parent.resolve() != parent:  # The copy would write outside the checkout.
                raise ToolFailed(f"{parent} is behind a symlink.")
        await _copy(self.folder / "files", checkout, place)
        if place.sandboxed:
            await _copy(self.folder / "home", checkout.with_name("home"), place)

    async def remove(self) -> None:
        self._summary_file.unlink(missing_ok=True)
        await asyncio.to_thread(remove_tree, self.folder)


async def _copy(source: Path, target: Path, place: SessionRecord) -> None:
    """Hard links would be faster, but a test could change the saved files through them."""
    how = ("--archive", "--reflink=auto", "--remove-destination", "--no-target-directory")
    env = {"PATH": os.environ.get("PATH", os.defpath), scratch.MARK: place.id}
    argv = ["cp", *how, str(source), str(target)]
    done = await processes.run(argv, env=env, timeout_s=_COPY_TIMEOUT_S)
    if done.code != 0:
        raise ToolFailed(f"`cp` failed: {one_line(done.stderr, 300)}")
