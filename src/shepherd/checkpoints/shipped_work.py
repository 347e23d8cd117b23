"""Knows which of a session's work has left it, by a landing or a push."""

from dataclasses import dataclass

from shepherd.checkpoints import rules
from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import WrongState
from shepherd.domain.session import Landed, SessionRecord, Snapshot
from shepherd.git import git
from shepherd.merge_queue.landings import Landings
from shepherd.merge_queue.on_finish import OnFinish
from shepherd.sessions.work.snapshots import repo_of
from shepherd.store import forges
from shepherd.store.database import Database
from shepherd.system.clock import now_ms


@dataclass(eq=False)
class ShippedWork:
    _db: Database
    _landings: Landings
    _on_finish: OnFinish

    def require_none_under_way(self, session: SessionRecord) -> None:
        landing, pull = self._landings.latest(session), forges.pull(self._db, session.id)
        if landing and landing.is_active:
            raise WrongState(
                f"The work of {session.name} is being landed. Wait for that, or cancel it."
            )
        if pull.wanted or self._on_finish.is_busy_with(session):
            raise WrongState(
                f"The work of {session.name} is being reviewed, landed or pushed. "
                "Try again when that is over."
            )

    async def require_kept(
        self, session: SessionRecord, history: History, target: Checkpoint, present: Snapshot
    ) -> None:
        """Refuse to go back past shipped work, which the next landing or push would take out."""
        if await self._lacks_landing(session, history, target):
            where = f"has landed on {session.own_workspace.base_branch}"
        elif await self._lacks_push(session, history, target, present):
            where = "has been pushed"
        else:
            return
        raise WrongState(
            f"Later work of {session.name} {where}, and a rewind cannot take that back. "
            f"Fork from {target.label} instead, or rewind only the conversation."
        )

    async def landed_by(
        self, session: SessionRecord, history: History, checkpoint: Checkpoint | None
    ) -> Landed | None:
        """Return the landing that a fork's files include, which it must not land again."""
        if checkpoint and await self._lacks_landing(session, history, checkpoint):
            return None
        landed = session.own_workspace.landed
        return landed if landed and landed.branch is None else None

    async def _lacks_landing(
        self, session: SessionRecord, history: History, checkpoint: Checkpoint
    ) -> bool:
        workspace = session.own_workspace
        own = [each for each in self._landings.all.values() if each.session_id == session.id]
        if any(landing.has_landed_once for landing in own):
            base = workspace.repo_path, workspace.base_branch
            await self._landings.undone.check(base, all_of=session)
        last = next((each for each in reversed(own) if each.state == "landed"), None)
        if last is None:
            return False
        tree = await git.tree_of(repo_of(session), last.head)
        return not rules.includes(history, checkpoint, tree, last.landed_at or last.updated_at)

    async def _lacks_push(
        self, session: SessionRecord, history: History, checkpoint: Checkpoint, present: Snapshot
    ) -> bool:
        repo, pull = repo_of(session), forges.pull(self._db, session.id)
        pushed = pull.pushing or (pull.pushes[-1] if pull.pushes else None)
        if commit := pushed.snapshot if pushed else pull.merged_work:
            tree = await git.tree_of(repo, commit)
            at = now_ms() if pull.pushing else pull.pushed_at
            if not rules.includes(history, checkpoint, tree, at):
                return True
        # The agent or the user may have pushed the branch with git itself.
        assert checkpoint.snapshot is not None
        if present.head_branch is None or present.head == checkpoint.snapshot.head:
            return False
        for tip in (await git.refs(repo, f"refs/remotes/*/{present.head_branch}")).values():
            shared = await git.ask(repo, "merge-base", tip, present.head)
            if shared and not await git.is_ancestor(repo, shared, checkpoint.snapshot.head):
                return True
        return False
