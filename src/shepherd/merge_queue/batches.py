"""Stacks the commits of several landings on their base, and tests the last one.

A batch is only a short cut. A landing that meets any trouble is set apart, and then takes the usual
way, which alone blames work, sends it back or asks the user.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.landings import BatchMove, Landing
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import counted
from shepherd.git import git, publishing, pushing
from shepherd.hosts.environments import Environments
from shepherd.merge_queue import landing_commits, previews
from shepherd.merge_queue.batch_planner import BatchPlanner
from shepherd.merge_queue.checks import Checker, Passed
from shepherd.merge_queue.landings import Landings
from shepherd.sessions.registry import SessionRegistry
from shepherd.system.slots import Priority
from shepherd.verification.runner import Job, Runner, strictest
from shepherd.verification.verifications import Verifications
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base, Repos

log = logging.getLogger(__name__)

_BISECTING = "Its batch has failed the tests, and is being split to find the cause."


class _Member(NamedTuple):
    landing: Landing
    session: SessionRecord
    onto: str
    passed: Passed


@dataclass(eq=False)
class Batches:
    _registry: SessionRegistry
    _landings: Landings
    _repos: Repos
    _environments: Environments
    _checker: Checker
    _runner: Runner
    _verifications: Verifications

    async def test(
        self, landings: Sequence[Landing], base: Base, rules: LandingRules, planner: BatchPlanner
    ) -> None:
        """Leave each landing passed, or else queued with the planner knowing what to try next."""
        note = f"Merging with {base.branch} and testing, in a batch of {len(landings)}…"
        for landing in landings:
            self._landings.begin_attempt(landing, note)
        try:
            await self._test(landings, base, rules, planner)
        except StorageFailed:
            raise
        except (ShepherdError, OSError) as error:
            log.debug("A batch for %s cannot be tested: %s", base.branch, error)
            planner.set_apart(landings)
        finally:
            for landing in landings:
                if landing.state == "testing" and not landing.passed:
                    self._landings.advance(landing, state="queued", note=None)

    async def _test(
        self, landings: Sequence[Landing], base: Base, rules: LandingRules, planner: BatchPlanner
    ) -> None:
        await self._landings.undone.check((str(base.repo), base.branch))
        if rules.push_to:
            await pushing.check(base.repo, rules.push_to, base.commit, base.branch)
        members: list[_Member] = []
        for landing in landings:
            if member := await self._try_to_stack(landing, members, base):
                members.append(member)
            else:
                planner.set_apart([landing])
                self._landings.advance(landing, state="queued", note=None)
        if len(members) < 2:
            planner.set_apart(member.landing for member in members)
            return
        together = strictest([member.session for member in members])
        move = BatchMove(base.commit, members[-1].passed.commit, len(members))
        run = await self._runner.test(Job(together, base, rules, Priority.LANDING), move.new)
        if run["outcome"] != "passed":
            planner.failed_together(member.landing for member in members)
            for member in members:
                self._landings.advance(member.landing, state="queued", note=_BISECTING)
            return
        output, others = self._runner.output_of(run["id"]), counted(move.size - 1, "other session")
        remark = f"It was tested together with {others}."
        for landing, _, onto, passed in members:
            self._landings.set_output(landing, output)
            passed = passed._replace(remarks=[*passed.remarks, remark])
            self._landings.mark_passed(landing, onto, *passed, batch_move=move)

    async def _try_to_stack(
        self, landing: Landing, below: Sequence[_Member], base: Base
    ) -> _Member | None:
        session = self._registry.sessions[landing.session_id]
        try:
            with self._environments.for_git(session.environment):
                return await self._stack(landing, session, below, base)
        except StorageFailed:
            raise
        except (ShepherdError, OSError) as error:
            log.debug("Landing %s leaves its batch: %s", landing.id, error)
            return None

    async def _stack(
        self, landing: Landing, session: SessionRecord, below: Sequence[_Member], base: Base
    ) -> _Member | None:
        rules = await self._repos.landing_rules(base, session)
        if rules.asks or not await self._can_join(session, below, base):
            return None
        onto = below[-1].passed.commit if below else base.commit
        await publishing.check_snapshot(base.repo, landing.head)
        workspace = session.own_workspace.seen_from(landing.from_branch)
        merge = await landing_commits.merge(workspace, landing.head, onto)
        tree = merge.result.tree
        if not merge.result.clean or tree == await git.tree_of(base.repo, onto):
            return None
        if await self._landings.why_needs_confirmation(landing, onto, tree):
            return None
        job = Job(session, base, rules, Priority.LANDING)
        if rules.requires_proof and landing.is_unseen:
            verification = await self._verifications.for_landing(job, landing.head)
            if not verification.is_clean_proof:
                return None
        draft = await landing_commits.draft(session, merge, landing.method, landing.message)
        git_hooks = await previews.hooks_to_run(base.repo, rules, landing)
        # The hooks run code from the tree, which holds the work of the members below too.
        sessions = [*(member.session for member in below), session]
        checks = self._checker.checks(job._replace(session=strictest(sessions)), landing, git_hooks)
        passed = await checks.commit_untested(draft, session)
        if passed is None or (passed.remarks and any(other.sandboxed for other in sessions[:-1])):
            return None  # Another agent must not edit this work or its message through the hooks.
        return _Member(landing, session, onto, passed)

    async def _can_join(self, session: SessionRecord, below: Sequence[_Member], base: Base) -> bool:
        workspace = session.own_workspace
        if workspace.changes:  # Its move replaces the user's uncommitted changes.
            return False
        if workspace.forked_at and not workspace.landed:
            # If it began from a member's work, its own changes are known once that has landed.
            start = await git.tree_of(base.repo, workspace.base_commit)
            for member in below:
                if await git.tree_of(base.repo, member.landing.head) == start:
                    return False
        return not below or await self._runner.have_same_files(below[0].session, session)
