"""Rewinds a session to a checkpoint: stops its agent, puts the files back, and starts it again."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from shepherd.checkpoints import rules
from shepherd.checkpoints.conversations import CheckpointConversations, position_of
from shepherd.checkpoints.files import CheckpointFiles, Untouched, branch_for
from shepherd.checkpoints.recorder import Checkpoints
from shepherd.checkpoints.schemas import NewRewind
from shepherd.checkpoints.shipped_work import ShippedWork
from shepherd.domain import events
from shepherd.domain import observations as seen
from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import BadInput, ShepherdError, StorageFailed, WrongState
from shepherd.domain.rewinds import Rewind
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.merge_queue.landings import Landings
from shepherd.providers import copying
from shepherd.providers import registry as providers
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.work.snapshots import Work
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.waiting import run_to_completion

log = logging.getLogger(__name__)


class Rewound(NamedTuple):
    next_prompt: str | None
    notes: list[str]


@dataclass(eq=False)
class Rewinds:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _launcher: Launcher
    _sessions: Sessions
    _work: Work
    _landings: Landings
    _shipped: ShippedWork
    _checkpoints: Checkpoints
    _files: CheckpointFiles
    _conversations: CheckpointConversations

    def __post_init__(self) -> None:
        self._finishing = self._background.runner("rewinds")
        self._events.on(events.StateLoaded, self._finish_in_background)

    async def rewind(self, session: SessionRecord, new: NewRewind) -> Rewound:
        """If this raises, the files and the conversation are as before, unless the error says."""
        async with self._registry.lifecycle[session.id], self._landings.deciding_on([session.id]):
            require_own_terminal(session)
            history = await self._checkpoints.history(session)
            target = history.find(new.checkpoint)
            plan = await self._plan(session, history, target, new)
            self._require_ready(session)  # A turn may have begun meanwhile.
            await self._store(session, plan)
            notes = await run_to_completion(self._carry_out(session))
        return Rewound(history.prompt_after(target), [*_scope_notes(session, new, target), *notes])

    async def finish_interrupted(self) -> None:
        """Finish the rewinds that a crash has cut short."""
        for session in self._registry.listed(with_archived=True):
            await self._finish(session)

    def _finish_in_background(self, _: events.StateLoaded) -> None:
        for session in self._registry.listed(with_archived=True):
            if session.rewind:  # A commit has failed.
                self._finishing.start(session.id, partial(self._finish, session))

    async def _finish(self, session: SessionRecord) -> None:
        if session.rewind is None:
            return
        async with self._registry.lifecycle[session.id], self._landings.deciding_on([session.id]):
            try:
                if session.archived_at:
                    await self._store(session, None)
                elif session.rewind:
                    await self._files.wait_for_earlier_script(session)
                    await self._carry_out(session)
            except (ShepherdError, OSError) as error:
                log.warning("Could not finish the rewind of session %s: %s", session.id, error)
                session.note = f"A rewind was cut short. {error}"
                self._registry.announce(session)

    def _require_ready(self, session: SessionRecord) -> None:
        if session.rewind:
            raise WrongState(f"Another rewind of {session.name} is not over yet. Try again.")
        rules.require_at_rest(session, self._registry.queued_messages.get(session.id, 0))
        self._shipped.require_none_under_way(session)

    async def _plan(
        self, session: SessionRecord, history: History, target: Checkpoint, new: NewRewind
    ) -> Rewind:
        """Find every reason to refuse, while the agent is still running."""
        self._require_ready(session)
        provider = providers.of(session)
        if new.only == "conversation" and provider.copies is None:
            raise BadInput(
                f"{provider.program.title} keeps its conversation to itself, so only its files can "
                "go back. Rewind those, or fork the session."
            )
        await self._launcher.check(session)
        has_talked = session.state.prompted or session.was_rewound
        plan = Rewind(
            checkpoint_id=target.id,
            files=new.only != "conversation",
            conversation=new.only != "files" and provider.copies is not None and has_talked,
        )
        present = await self._work.snapshot(session)
        if plan.files:
            rules.whole_snapshot(target)
            _require_whole(present)
            await self._shipped.require_kept(session, history, target, present)
            await branch_for(session, present, target)
        try:
            if plan.conversation and (position := position_of(session, target)):
                source = await self._conversations.source(session, position, is_own=True)
                return replace(plan, source=source)
        except copying.CannotCopy as error:
            raise WrongState(f"{error} You can still rewind only the files.") from None
        return plan

    async def _carry_out(self, session: SessionRecord) -> list[str]:
        """Every step can be repeated, so this also finishes a rewind after a crash."""
        assert session.rewind is not None
        notes: list[str] = []
        failure: ShepherdError | OSError | None = None
        if not session.rewind.is_settled:
            try:
                await self._stop(session)
                notes = await self._apply(session, session.rewind)
            except StorageFailed:  # The record was rolled back, and `StateLoaded` follows.
                raise
            except (ShepherdError, OSError) as error:
                failure = error
            await self._store(session, replace(session.rewind, is_settled=True))
        try:
            await self._start(session)
        except StorageFailed:
            raise
        except (ShepherdError, OSError) as error:
            self._registry.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
            notes.append(f"The agent did not start again. {error}")
            session.note = notes[-1]
        if session.rewind.files and not failure:  # This overlaps with the agent's start.
            target = (await self._checkpoints.history(session)).current.snapshot
            notes += await self._files.differences(session, target) if target else []
        await self._store(session, None)
        if failure:
            raise failure
        return notes

    async def _stop(self, session: SessionRecord) -> None:
        """A terminal agent keeps running, because a restart might lose its conversation."""
        if session.definition is None:
            self._registry.archiving.add(session.id)
            try:
                await self._launcher.stop(session)
            finally:
                self._registry.archiving.discard(session.id)
            self._registry.observe(session, seen.SleepChanged(at=now_ms(), asleep=False))

    async def _start(self, session: SessionRecord) -> None:
        if not (session.on_host or session.asks):
            await self._sessions.launch_again(session)
        elif session.state.phase == "finished":  # Its last finish no longer describes the files.
            self._registry.observe(session, seen.PhaseSeen(at=now_ms(), phase="ready"))

    async def _apply(self, session: SessionRecord, plan: Rewind) -> list[str]:
        target = (await self._checkpoints.history(session)).find(plan.checkpoint_id)
        present = await self._work.snapshot(session)
        notes = await self._restore_files(session, plan, present, target) if plan.files else []
        # No await from here on, so that one commit moves the conversation and settles the rewind.
        session.checkpoint_id = target.id
        session.turn_began_with = None if plan.files else present.commit
        self._checkpoints.forget_open_turn(session)
        if plan.conversation:
            session.conversation_source, session.was_rewound = plan.source, True
            session.copy_id, session.copied_bytes = None, 0
            session.state.claude_session_id, session.state.prompted = None, plan.source is not None
        self._events.publish(events.CheckpointsChanged({"id": session.id}, session))
        return notes

    async def _restore_files(
        self, session: SessionRecord, plan: Rewind, present: Snapshot, target: Checkpoint
    ) -> list[str]:
        _require_whole(present)
        saved = await self._checkpoints.keep_present(session, present)
        await self._store(session, replace(plan, saved_id=plan.saved_id or saved.id))
        try:
            notes = await self._files.restore(session, present, target)
        except StorageFailed:
            raise
        except (ShepherdError, OSError) as error:
            if plan.saved_id or not isinstance(error, Untouched):
                await self._undo(session, plan.saved_id or saved.id, error)
            raise
        if saved.kind == "edits" and saved.id != target.id:
            notes.append(f"The files from before the rewind are kept as checkpoint {saved.id}.")
        return notes

    async def _undo(self, session: SessionRecord, saved_id: str, cause: Exception) -> None:
        try:
            saved = (await self._checkpoints.history(session)).find(saved_id)
            present = await self._work.snapshot(session)
            await self._checkpoints.keep_present(session, present)
            await self._files.restore(session, present, saved)
            await self._work.snapshot(session)
        except StorageFailed:
            raise
        except (ShepherdError, OSError):
            raise WrongState(
                f"{cause} Some may have changed. Once that is fixed, rewind again, or rewind to "
                f"{saved_id}, which has the files from before."
            ) from None

    async def _store(self, session: SessionRecord, plan: Rewind | None) -> None:
        session.rewind = plan
        if plan:
            self._registry.save(session)
        else:
            self._registry.announce(session)
        await self._db.committed()


def _require_whole(present: Snapshot) -> None:
    if why := rules.why_not_whole(present):
        raise WrongState(
            f"A rewind would lose some of the present work. {why} Or fork from the checkpoint."
        )


def _scope_notes(session: SessionRecord, new: NewRewind, target: Checkpoint) -> list[str]:
    provider = providers.of(session)
    if provider.copies is None:
        return [
            f"Only the files went back. {provider.program.title} still remembers the later turns, "
            "so tell it what has changed."
        ]
    if new.only == "files":
        return ["The conversation has not changed, so tell the agent about the files."]
    notes = ["The files have not changed, and the agent is not told of that."] if new.only else []
    if target.turn == 0 and session.forked_from and session.copied_until is None:
        notes.append(
            "It now knows nothing of its parent's conversation. Fork again to pass that on."
        )
    return notes
