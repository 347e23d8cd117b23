"""Knows which worktrees are exactly as their last snapshot found them, without running git.

A watch only ever proves that nothing has changed. It ends at the first change, and a workspace
without one is read by git. Clones have none, because the host must not run git in them.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import partial

from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.git import git, snapshot_inputs, snapshot_script
from shepherd.hosts.environments import Environments
from shepherd.system import processes
from shepherd.system.folder_watches import CannotWatch, FolderWatches, JustChanged, Watch

log = logging.getLogger(__name__)

# This frees the folders of idle agents, and bounds the harm of a change that has no event.
_LIFETIME_S = 300
_RESTART_AFTER_S = 20  # Starting a watch costs about as much as a snapshot.


@dataclass
class _Watched:
    watch: Watch
    environment: str | None
    expiry: asyncio.TimerHandle
    snapshot: Snapshot | None = None  # The last one that began after the watch did.


@dataclass(eq=False)
class ChangeWatches:
    _environments: Environments

    def __post_init__(self) -> None:
        self._folders = FolderWatches()
        self._watched: dict[str, _Watched] = {}
        self._start_at: dict[str, float] = {}

    async def start(self, session: SessionRecord) -> None:
        """Watch the workspace, unless it is watched, cannot be, or was tried a moment ago."""
        key, now = session.id, time.monotonic()
        if key in self._watched or now < self._start_at.get(key, 0) or not _is_watchable(session):
            return
        self._start_at[key] = now + _RESTART_AFTER_S
        environment, watch = session.environment, Watch()
        with self._environments.for_git(environment):
            env = git.environment()
        folder = snapshot_script.Folder(session.own_workspace.path, env, in_background=True)
        add = partial(snapshot_inputs.add_to, self._folders, watch, folder, env)
        try:
            await processes.in_thread(add)
        except (CannotWatch, OSError, snapshot_script.Failed) as error:
            log.debug("The workspace of session %s is not watched: %s", key, error)
            if not isinstance(error, JustChanged | FileNotFoundError):
                self._start_at[key] = now + _LIFETIME_S
        else:
            expiry = asyncio.get_running_loop().call_later(_LIFETIME_S, self._stop, key)
            self._watched[key] = _Watched(watch, environment, expiry)
        finally:
            folder.cancelled.set()
            if key not in self._watched:
                self._folders.close(watch)

    async def note(self, session: SessionRecord, taking: Awaitable[Snapshot]) -> Snapshot:
        """Take a snapshot, for which the watch vouches if it was there from the start."""
        if watched := self._watched.get(session.id):
            watched.snapshot = None
        snapshot = await taking
        # A filter that has failed may work the next time.
        if watched and not snapshot.blocker:
            watched.snapshot = snapshot
        return snapshot

    def is_unchanged(self, session: SessionRecord) -> bool:
        """Say whether a new snapshot is sure to equal the session's last."""
        if (watched := self._watched.get(session.id)) is None:
            return False
        if watched.environment != session.environment or self._folders.has_changed(watched.watch):
            self._stop(session.id)
            return False
        is_current = watched.snapshot is not None and watched.snapshot == session.snapshot
        return is_current and _is_watchable(session)

    def _stop(self, session_id: str) -> None:
        watched = self._watched.pop(session_id)
        watched.expiry.cancel()
        self._folders.close(watched.watch)


def _is_watchable(session: SessionRecord) -> bool:
    """A process that is left running may write to a mapped file, for which there is no event."""
    is_serving = any(service["state"] in ("starting", "running") for service in session.services)
    return not (session.has_clone or session.state.tasks or session.state.commands or is_serving)
