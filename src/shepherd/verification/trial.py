"""One trial merge: tests several sessions' work together, and narrows a failure down."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import counted, listing
from shepherd.domain.verification_responses import Run, TrialState
from shepherd.git import merging
from shepherd.system.slots import Priority
from shepherd.verification import narrowing, splitting
from shepherd.verification.runner import Job, Runner, strictest
from shepherd.verification.verifier import NO_TEST_COMMAND
from shepherd.workspaces.repo_config import CONFIG_FILE, LandingRules
from shepherd.workspaces.repos import Base, Repos


@dataclass(eq=False)
class Trial:
    _runner: Runner
    _repos: Repos
    _base: Base
    _heads: Sequence[tuple[SessionRecord, str]]  # Each session with its snapshot, oldest first.
    _on_found: Callable[[frozenset[str], str], None]  # Takes session ids and a run's id.

    def __post_init__(self) -> None:
        self.members: dict[str, tuple[SessionRecord, str]] = {}  # With their work on the base.
        self._runs: dict[frozenset[str], Run | None] = {}  # None for work that conflicts.
        self._found: list[frozenset[str]] = []

    @property
    def run_of_all(self) -> Run | None:
        return self._runs.get(frozenset(self.members))

    async def run(self) -> tuple[TrialState, str]:
        """Return the state and the summary. Raises ShepherdError if nothing can be tested."""
        rules = await self._gather()
        left_out = len(self._heads) - len(self.members)
        remark = f" It leaves out {counted(left_out, 'session')} that cannot be merged with them."
        state, summary = await self._judge(rules)
        return state, summary + (remark if left_out else "")

    async def _gather(self) -> LandingRules:
        """Choose the work that merges cleanly. The rest is reported as a conflict elsewhere."""
        together = self._base.commit
        for session, head in self._heads:
            rules = await self._repos.landing_rules(self._base, session)
            if not rules.test:
                raise WrongState(NO_TEST_COMMAND)
            if rules.asks:
                raise WrongState(
                    f"You have not agreed to the commands in {CONFIG_FILE}. Run `shepherd verify` "
                    "on one of these sessions to read them and agree."
                )
            with suppress(WrongState):
                work = await splitting.on_base(session, head, self._base)
                fits = await self._runner.have_same_files(self._heads[0][0], session)
                if work and fits and (merged := await self._merge(together, work)):
                    together, self.members[session.id] = merged, (session, work)
        return rules

    async def _judge(self, rules: LandingRules) -> tuple[TrialState, str]:
        async def fails(ids: frozenset[str], again: bool) -> bool:
            if again or ids not in self._runs:
                self._runs[ids] = await self._test(ids, rules, fresh=again)
            run = self._runs[ids]
            return run is not None and run["outcome"] != "passed"

        def report(ids: frozenset[str]) -> None:
            self._found.append(ids)
            if run := self._runs[ids]:
                self._on_found(ids, run["id"])

        count = counted(len(self.members), "session")
        if len(self.members) < 2:
            return "error", "There are no two sessions to test together."
        if not await fails(frozenset(self.members), False):
            return "passed", f"The work of {count} passes the tests together."
        if await fails(frozenset(), True):
            return "error", f"{self._base.branch} fails the tests by itself, so nobody is blamed."
        try:
            is_complete = await narrowing.failing_sets(list(self.members), fails, report)
        except narrowing.Inconsistent:
            return "error", "The tests are flaky: a failure did not repeat, so it blames nobody."
        more = "" if is_complete else " More of them may fail together than are shown."
        return "failed", f"The tests fail with all {count} merged.{self._causes()}{more}"

    def _causes(self) -> str:
        sets = (sorted(self.members[key][0].name for key in ids) for ids in self._found)
        return "".join(f" These fail only together: {listing(s)}." for s in sets if len(s) > 1)

    async def _test(self, ids: Collection[str], rules: LandingRules, *, fresh: bool) -> Run | None:
        commit: str | None = self._base.commit
        for _, work in (member for key, member in self.members.items() if key in ids):
            commit = commit and await self._merge(commit, work)
        if commit is None:
            return None
        # Every run has the same profile, so that a difference comes from the work alone.
        session = strictest([session for session, _ in self.members.values()])
        job = Job(session, self._base, rules, Priority.TRIAL_MERGE)
        return await self._runner.test(job, commit, fresh=fresh)

    async def _merge(self, one: str, other: str) -> str | None:
        repo, tip = self._base.repo, self._base.commit
        if one == tip:
            return other
        [merged] = await merging.merge_all(repo, [(one, other)])
        return await merging.commit(repo, merged.tree, [tip], "Trial") if merged.clean else None
