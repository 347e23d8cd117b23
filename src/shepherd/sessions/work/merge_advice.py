"""Tells an agent how to merge new commits from its base branch."""

from dataclasses import dataclass

from shepherd.domain.session import SessionRecord
from shepherd.sessions.work.snapshots import Work
from shepherd.workspaces.manager import Workspaces


@dataclass(eq=False)
class MergeAdvice:
    _work: Work
    _workspaces: Workspaces

    async def advice(self, session: SessionRecord) -> str:
        """Return instructions for catching up with the base, or "" if the work is up to date.

        They name a commit, because a clone's copy of the base branch is stale.
        """
        base = session.own_workspace.base_branch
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
