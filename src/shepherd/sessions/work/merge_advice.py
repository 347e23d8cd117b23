"""Tells an agent how to take in what its base has gained."""

from dataclasses import dataclass

from shepherd.domain.session import SessionRecord
from shepherd.sessions.work.snapshots import Work, workspace_of
from shepherd.workspaces.manager import Workspaces


@dataclass(eq=False)
class MergeAdvice:
    _work: Work
    _workspaces: Workspaces

    async def advice(self, session: SessionRecord) -> str:
        """Return the steps, if it lacks any. A clone's own branch of that name is old."""
        base = workspace_of(session).base_branch
        tip, fork, _ = await self._work.standing(session, (await self._work.snapshot(session)).head)
        if fork.commit == tip:
            return ""
        await self._workspaces.offer(session, tip)
        if fork.base_rewritten:
            return (
                f"{base} has been rewritten. Commit your work, run `git rebase --onto {tip} "
                f"{fork.commit}`, and resolve any conflicts."
            )
        return (
            f"{base} has moved on. Commit your work, run `git merge {tip}`, resolve any conflicts, "
            "and commit the merge."
        )
