"""Archives and restores sessions."""

from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.names import first_free
from shepherd.domain.session import SessionRecord
from shepherd.services.launcher import Launcher
from shepherd.services.outbox import Outbox
from shepherd.services.sessions import Sessions
from shepherd.services.supervisor import Supervisor
from shepherd.services.work import Work
from shepherd.services.workspaces import Workspaces
from shepherd.tools.clock import now_ms


class Archive:
    def __init__(
        self,
        supervisor: Supervisor,
        launcher: Launcher,
        sessions: Sessions,
        workspaces: Workspaces,
        work: Work,
        outbox: Outbox,
    ) -> None:
        self._supervisor, self._launcher, self._sessions = supervisor, launcher, sessions
        self._workspaces, self._work, self._outbox = workspaces, work, outbox

    async def archive(self, session: SessionRecord) -> None:
        """Stop the agent and keep its work. With no snapshot, the trash keeps it for good."""
        supervisor = self._supervisor
        async with supervisor.lifecycle[session.id]:
            if session.archived_at:
                return
            supervisor.archiving.add(session.id)
            try:
                await self._launcher.stop(session)
                await self._launcher.end_detached(session)
            finally:
                supervisor.archiving.discard(session.id)
            session.note = None
            try:
                if session.workspace:
                    await self._work.snapshot(session, "final")
            except ShepherdError as error:  # An agent can wreck its repo, and must still go.
                session.snapshot, session.note = None, f"There is no snapshot. {error}"
            session.archived_at, session.token_hash = now_ms(), None
            self._outbox.fail_all(session)
            supervisor.observe(session, seen.Archived(at=session.archived_at))
            supervisor.stream.publish("session:archived", {"id": session.id})
            await supervisor.db.committed()
            if session.workspace:
                await self._workspaces.put_away(session)

    async def restore(self, session: SessionRecord) -> None:
        """Bring back the workspace as it stood, and go on with the conversation."""
        supervisor, workspace = self._supervisor, session.workspace
        async with supervisor.lifecycle[session.id]:
            supervisor.get(session.id)  # A clean-up may have removed it meanwhile.
            if not session.archived_at:
                raise WrongState(f"{session.name} is not archived, so there is nothing to restore.")
            if workspace is None:
                raise WrongState(
                    f"{session.name} was external. Run `shepherd watch` for a new one."
                )
            await self._launcher.check(session)
            if not await self._workspaces.bring_back(session):
                # What the set-up command made has left the trash, so it must run again.
                session.setup = session.setup or session.done_setup
            session.name = first_free(session.name, self._sessions.name_is_taken)
            session.archived_at = session.asks = None
            await self._launcher.launch(session)
            supervisor.announce(session, "session:restored")
            await supervisor.db.committed()
