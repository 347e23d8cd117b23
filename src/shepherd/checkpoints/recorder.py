"""Records a checkpoint at the end of each turn. No agent waits for that."""

import asyncio
import os
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from shepherd.domain import events
from shepherd.domain.checkpoint_responses import CheckpointKind, TurnChanges
from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import one_line, well_formed
from shepherd.domain.turns import Position
from shepherd.git import checkpoint_refs, git, object_facts, snapshots
from shepherd.providers import registry as providers
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.store import checkpoints as stored
from shepherd.store import messages
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.workspaces import clones

MAX_CHECKPOINTS = 500  # For each session.
_MAX_PROMPT_CHARS = 50_000
_MAX_PROMPTS = 10  # In one turn, besides the latest.
_MAX_LISTED_PATHS = 5
# Many agents can end a turn at once, and their git commands must leave room for the server.
_MAX_CONCURRENT_LOCAL = max((os.cpu_count() or 1) // 2, 2)
_LATEST_MS = 60_000  # An event that is older than this has waited for the server or for its node.
_UNSEEN = "The server was down or out of reach when the turn ended."
_OVERTAKEN = "The next turn was changing files before the snapshot was complete."


@dataclass
class _Waiting:
    """A checkpoint whose snapshot is still to be taken."""

    checkpoint: Checkpoint
    since: str | None = None  # The turn's first snapshot, if that is not its parent's.
    is_overtaken: bool = field(default=False, init=False)


@dataclass(eq=False)
class Checkpoints:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _work: Work

    def __post_init__(self) -> None:
        self._started_at = now_ms()
        self._waiting: defaultdict[str, list[_Waiting]] = defaultdict(list)
        self._takers = self._background.runner("checkpoints")
        self._local_slots = asyncio.Semaphore(_MAX_CONCURRENT_LOCAL)
        self._events.on_before_commit(events.PromptSubmitted, self._prompt_submitted)
        self._events.on_before_commit(events.ToolUsed, self._tool_used)
        self._events.on_before_commit(events.TurnClosed, self._turn_closed)
        self._db.after_rollback.append(self._forget_waiting)

    async def history(self, session: SessionRecord) -> History:
        """Return the session's checkpoints, once those that are being taken are complete."""
        if session.workspace is None:
            raise WrongState(f"{session.name} is external, so it has no checkpoints.")
        start = self._stored(session).all[0]
        if start.snapshot is None and not self._waiting.get(session.id):
            self._take_later(session, _Waiting(start))
        await self._takers.wait(session.id)
        await self._db.committed()
        return self._stored(session)

    async def settled(self, timeout_s: float) -> None:
        """Wait for the checkpoints that are being taken, of whichever session."""
        await self._takers.wait_all(timeout_s)

    async def keep_present(self, session: SessionRecord, present: Snapshot) -> Checkpoint:
        """Return a checkpoint with these files, which is a new one if none has them."""
        history = await self.history(session)
        for known in (history.current, *reversed(history.all)):
            if known.snapshot and is_same_work(known.snapshot, present):
                return known
        last = history.current
        edits = self._new(session, "edits", last)
        edits.position = last.position
        since = last.snapshot.commit if last.snapshot else None
        await self._complete(session, edits, present, since)
        self._save(session, edits)
        return edits

    def forget_open_turn(self, session: SessionRecord) -> None:
        session.is_in_turn = False
        stored.set_turn_prompts(self._db, session.id, [])

    async def trim(self, session: SessionRecord, cutoff: int) -> None:
        """Remove the checkpoints that are older than the cutoff, or beyond the limit."""
        if session.checkpoint_id is None or self._registry.lifecycle[session.id].locked():
            return
        history = self._stored(session)
        if not (dropped := history.expired(cutoff, MAX_CHECKPOINTS)):
            return
        repo, parents = repo_of(session), {each.id: each.parent_id for each in history.all}
        kept = history.without(dropped)
        for checkpoint in dropped:
            stored.delete(self._db, session.id, checkpoint.id)
        for checkpoint in (each for each in kept if each.parent_id != parents[each.id]):
            stored.save(self._db, session.id, checkpoint)
        self._events.publish(events.CheckpointsChanged({"id": session.id}, session))
        await self._db.committed()
        unused = {commit for each in dropped for commit in each.commits}
        unused -= {commit for each in self._stored(session).all for commit in each.commits}
        await checkpoint_refs.unpin(repo, session.id, unused)

    def _stored(self, session: SessionRecord) -> History:
        """The start is recorded when it is first needed, since its files are known anyway."""
        if not (known := stored.of_session(self._db, session.id)):
            known = [Checkpoint(id="c0", kind="start", turn=0, created_at=session.created_at)]
            session.checkpoint_id = known[0].id
            self._registry.save(session)
            stored.save(self._db, session.id, known[0])
        return History(known, session.checkpoint_id)

    def _new(self, session: SessionRecord, kind: CheckpointKind, parent: Checkpoint) -> Checkpoint:
        session.checkpoint_count += 1
        return Checkpoint(
            id=f"c{session.checkpoint_count}",
            kind=kind,
            turn=parent.turn + (kind == "turn"),
            created_at=now_ms(),
            parent_id=parent.id,
        )

    def _save(self, session: SessionRecord, checkpoint: Checkpoint) -> None:
        if session.id in self._registry.sessions:
            stored.save(self._db, session.id, checkpoint)
            self._registry.save(session)
            self._events.publish(events.CheckpointsChanged({"id": session.id}, session))

    def _prompt_submitted(self, event: events.PromptSubmitted) -> None:
        session = event.session
        if session.workspace:
            typed = providers.of(session).as_typed(event.prompt)
            earlier = stored.turn_prompts(self._db, session.id)[:_MAX_PROMPTS]
            prompts = [*earlier, well_formed(typed[:_MAX_PROMPT_CHARS])]
            stored.set_turn_prompts(self._db, session.id, prompts)
            session.is_in_turn = True

    def _tool_used(self, event: events.ToolUsed) -> None:
        # Otherwise the call is a sub-agent's or a command's that has outlasted its turn.
        if event.session.state.phase == "working":
            event.session.is_in_turn = True
            for waiting in self._waiting.get(event.session.id, ()):
                waiting.is_overtaken |= event.may_change_files

    def _turn_closed(self, event: events.TurnClosed) -> None:
        session, end = event.session, event.end
        # A command such as `/compact` also keeps the agent busy, but is no turn.
        if session.workspace is None or not (session.is_in_turn or _is_polled(session)):
            return
        parent = stored.find(self._db, session.id, session.checkpoint_id)
        parent = parent or self._stored(session).current
        if parent.kind == "start" and parent.snapshot is None:
            self._take_later(session, _Waiting(parent))
        checkpoint = self._new(session, "turn", parent)
        checkpoint.created_at = min(end.at, checkpoint.created_at)
        prompts = stored.turn_prompts(self._db, session.id)
        following = [prompts.pop()] if end.prompt_follows and len(prompts) > 1 else []
        # The CLI can take several queued messages into one turn, and can report one twice.
        typed = [each for each in prompts if not providers.of(session).is_own_prompt(each)]
        joined = "\n\n".join(dict.fromkeys(typed or prompts[:1]))[:_MAX_PROMPT_CHARS]
        checkpoint.prompt = joined if prompts else self._unreported_prompt(session, parent)
        if session.handover:
            checkpoint.prompt, session.handover = session.prompt[:_MAX_PROMPT_CHARS], ""
        stored.set_turn_prompts(self._db, session.id, following)
        if conversation_id := session.state.claude_session_id:
            checkpoint.position = Position(
                conversation_id=conversation_id, until=end.at, event=session.event_count
            )
        since, session.turn_began_with = session.turn_began_with, None
        session.checkpoint_id, session.is_in_turn = checkpoint.id, end.prompt_follows
        if end.at < self._started_at or now_ms() - event.noticed_at > _LATEST_MS:
            checkpoint.missing = _UNSEEN
        else:
            self._take_later(session, _Waiting(checkpoint, since))
        self._save(session, checkpoint)

    def _unreported_prompt(self, session: SessionRecord, parent: Checkpoint) -> str:
        """Without events, only the prompts that Shepherd has passed on are known."""
        if session.checkpoint_count == 1 and session.prompt:
            return session.prompt[:_MAX_PROMPT_CHARS]
        typed = [m for m in messages.of_session(self._db, session.id) if m.typed_in_run]
        is_new = typed and typed[-1].created_at > parent.created_at
        return typed[-1].text[:_MAX_PROMPT_CHARS] if is_new else ""

    def _take_later(self, session: SessionRecord, waiting: _Waiting) -> None:
        for earlier in self._waiting[session.id]:  # Another turn has passed since.
            earlier.is_overtaken |= waiting.checkpoint.kind == "turn"
        self._waiting[session.id].append(waiting)
        self._takers.start_or_repeat(session.id, partial(self._take_all, session))

    def _forget_waiting(self) -> None:
        """Their rows may have been rolled back, and the events that made them come again."""
        self._takers.cancel_all()
        self._waiting.clear()

    async def _take_all(self, session: SessionRecord) -> None:
        queue = self._waiting[session.id]
        while queue:
            checkpoint = queue[0].checkpoint
            try:
                async with nullcontext() if session.is_remote else self._local_slots:
                    await self._take(session, queue[0])
            except (ShepherdError, OSError) as error:
                checkpoint.snapshot, checkpoint.missing = None, one_line(str(error), 600)
            finally:
                del queue[0]
            self._save(session, checkpoint)
        del self._waiting[session.id]
        if session.checkpoint_count >= MAX_CHECKPOINTS:
            await self.trim(session, 0)

    async def _take(self, session: SessionRecord, waiting: _Waiting) -> None:
        checkpoint = waiting.checkpoint
        if checkpoint.kind == "start":
            await self._complete(session, checkpoint, await _first_snapshot(session), None)
            return
        # A job of an earlier release knows no other purpose with the same limit.
        purpose: snapshots.Purpose = "background" if session.is_remote else "turn"
        taken = await self._work.snapshot_if_changed(session, purpose)
        if waiting.is_overtaken or (_is_polled(session) and session.state.phase == "working"):
            raise WrongState(_OVERTAKEN)
        placement = session.placement
        if taken.stale or (placement and placement.ended and not placement.handed_back):
            raise WrongState("The workspace could not be read when the turn ended.")
        parent = stored.find(self._db, session.id, checkpoint.parent_id)
        since = waiting.since or (parent.snapshot.commit if parent and parent.snapshot else None)
        await self._complete(session, checkpoint, taken, since)

    async def _complete(
        self, session: SessionRecord, checkpoint: Checkpoint, taken: Snapshot, since: str | None
    ) -> None:
        repo = repo_of(session)
        checkpoint.snapshot, checkpoint.own_branch = taken, session.own_workspace.branch
        checkpoint.changes = await _changes(repo, since, taken.commit) if since else None
        parent = stored.find(self._db, session.id, checkpoint.parent_id)
        if not (parent and parent.snapshot and checkpoint.commits <= parent.commits):
            await checkpoint_refs.pin(repo, session.id, checkpoint.commits)


def is_same_work(one: Snapshot, other: Snapshot) -> bool:
    return (one.head, one.tree, one.index_tree) == (other.head, other.tree, other.index_tree)


def _is_polled(session: SessionRecord) -> bool:
    return not session.state.hook_at or session.state.only_start_hook


async def _first_snapshot(session: SessionRecord) -> Snapshot:
    workspace = session.own_workspace
    if workspace.changes:
        return await clones.first_snapshot(workspace)
    tree = await object_facts.text(
        repo_of(session), "rev-parse", f"{workspace.base_commit}^{{tree}}"
    )
    start = snapshots.of_commit(workspace.base_commit, workspace.branch)
    return replace(start, tree=tree, index_tree=tree)


async def _changes(repo: Path, since: str, commit: str) -> TurnChanges:
    how = ("-r", "-z", "--numstat", "--no-renames", "--no-ext-diff", "--no-textconv")
    listed = (
        "" if since == commit else await object_facts.text(repo, "diff-tree", *how, since, commit)
    )
    rows = [entry.split("\t", 2) for entry in git.split_paths(listed)]
    return {
        "since": since,
        "files": len(rows),
        "additions": sum(int(row[0]) for row in rows if row[0] != "-"),
        "deletions": sum(int(row[1]) for row in rows if row[1] != "-"),
        "paths": [one_line(git.shown(row[2])) for row in rows[:_MAX_LISTED_PATHS]],
    }
