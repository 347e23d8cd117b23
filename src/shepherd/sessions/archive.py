"""Archives and restores sessions."""

from dataclasses import dataclass
from functools import partial

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, StorageFailed, WrongState
from shepherd.domain.events import SessionArchived, SessionRestored
from shepherd.domain.names import first_free
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import well_formed
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.sessions.work.snapshots import Work
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms
from shepherd.workspaces.manager import Workspaces

_KEPT = "Whatever files it had stay in the trash until you remove them."


@dataclass(eq=False)
class Archive:
    _db: Database
    _events: EventBus
    _registry: SessionRegistry
    _launcher: Launcher
    _sessions: Sessions
    _workspaces: Workspaces
    _work: Work
    _outbox: Outbox
    _repo_commands: RepoCommands

    async def archive(self, session: SessionRecord) -> None:
        """Stop the agent and save its work. Files that no snapshot holds are kept in the trash."""
        registry = self._registry
        async with registry.lifecycle[session.id]:
            if session.archived_at:
                return
            await self._launcher.end_commands(session)
            # On a node the workspace ends with the agent. Here, the teardown waits until the work
            # is safe.
            tear_down = partial(self._repo_commands.tear_down, session)
            problem = await tear_down() if session.is_remote else None
            await self._stop(session)
            session.note = None
            try:
                if session.workspace:
                    await self._work.snapshot(session, "final")
            except ShepherdError as error:  # Archive even if the agent has corrupted its repo.
                await self._work.keep_last_snapshot(session)
                if session.snapshot:
                    session.note = f"Only an earlier snapshot is kept. {error}"
                else:
                    session.note = f"There is no snapshot. {error}"
            else:
                session.note = session.snapshot.blocker if session.snapshot else None
            if session.note:
                session.note = f"{session.note.rstrip('.')}. {_KEPT}"
            problem = problem if session.is_remote else await tear_down()
            session.note = " ".join(filter(None, (session.note, problem))) or None
            await self._mark_archived(session, now_ms())

    async def restore(self, session: SessionRecord) -> None:
        """Restore the workspace as it was, and resume the conversation."""
        registry, workspace = self._registry, session.workspace
        async with registry.lifecycle[session.id]:
            registry.get(session.id)  # A clean-up may have removed it meanwhile.
            if not session.archived_at:
                raise WrongState(f"{session.name} is not archived, so there is nothing to restore.")
            if workspace is None:
                raise WrongState(
                    f"{session.name} was external. Run `shepherd watch` for a new one."
                )
            await self._launcher.check(session)
            archived_at, name, asks = session.archived_at, session.name, session.asks
            try:
                if not await self._workspaces.restore(session):
                    # The setup command's output is no longer in the trash, so run it again.
                    session.setup = session.setup or session.done_setup
                session.name = first_free(session.name, self._sessions.name_is_taken)
                session.archived_at = session.asks = None
                await self._sessions.launch_again(session)
            except StorageFailed:  # The record was rolled back, and the reconciler cleans up.
                raise
            except (ShepherdError, OSError) as error:
                await self._stop(session)
                session.name, session.asks = name, asks
                session.note = well_formed(f"It could not be restored. {error}")
                await self._mark_archived(session, archived_at)
                registry.announce(session)
                await self._db.committed()
                raise
            registry.announce(session, SessionRestored)
            await self._db.committed()

    async def _stop(self, session: SessionRecord) -> None:
        self._registry.archiving.add(session.id)
        try:
            await self._launcher.stop(session)
            await self._launcher.end_detached(session)
        finally:
            self._registry.archiving.discard(session.id)

    async def _mark_archived(self, session: SessionRecord, archived_at: int) -> None:
        registry = self._registry
        session.archived_at, session.token_hash = archived_at, None
        self._outbox.fail_all(session)
        registry.observe(session, seen.Archived(at=now_ms()))
        registry.save(session)
        self._events.publish(SessionArchived({"id": session.id}, session))
        await self._db.committed()
        if session.workspace:
            await self._workspaces.move_to_trash(session)
