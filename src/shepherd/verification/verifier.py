"""Carries out one verification: builds the commits to test, runs them, and records the verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from shepherd.domain.errors import WrongState
from shepherd.domain.verification_responses import RunKind, RunOutcome
from shepherd.domain.verifications import Verification
from shepherd.git import partial_changes
from shepherd.verification import splitting, verdicts
from shepherd.verification.runner import Job, Runner
from shepherd.verification.splitting import Split

NO_TEST_COMMAND = (
    "The repo has no `test` command, so nothing was tested. Set one with `shepherd init` or "
    "`shepherd repo-config test=COMMAND`."
)
QUEUED = "It waits for other test runs to end."


@dataclass(eq=False)
class Verifier:
    _runner: Runner
    _job: Job
    _record: Verification
    _update: Callable[..., None]  # Changes fields of the record, and tells clients.

    async def verify(self) -> None:
        """Raises ShepherdError if the work cannot be tested."""
        session, base, rules, _ = self._job
        if not rules.test:
            raise WrongState(NO_TEST_COMMAND)
        work = await splitting.on_base(session, self._record.head, base)
        if work is None:
            self._update(state="cancelled", summary=f"{base.branch} already has all of this work.")
            return
        split = await splitting.split(base.repo, base.commit, work, rules)
        await self._runner.in_slot(self._job, lambda: self._judge(work, split))

    async def _judge(self, work: str, split: Split) -> None:
        record = self._record
        try:
            conclusion = await self._conclude(work, split, fresh=record.is_fresh)
            passes = [run for run in record.runs if run["outcome"] == "passed"]
            rests_on_failure = conclusion.verdict in ("proven", "changes-tests")
            if rests_on_failure and all(run["reused"] for run in passes):
                # Nothing has passed just now, so the cause of that failure may be the machine.
                conclusion = await self._conclude(work, split, fresh=True)
        except BaseException:
            if record.state == "running":  # A landing has taken the slot, or this is over.
                self._update(state="queued", summary=QUEUED)
            raise
        verdict, summary, files = conclusion
        record.may_weaken_tests = bool(split.weakening)
        self._update(
            state="done" if verdict else "error", verdict=verdict, summary=summary, files=files
        )

    async def _conclude(self, work: str, split: Split, *, fresh: bool) -> verdicts.Conclusion:
        base, commits = self._job.base, {"work": work, "base": self._job.base.commit}
        self._record.runs = []

        async def run(kind: RunKind, must_run: bool) -> RunOutcome:
            title = verdicts.title_of(kind, base.branch)
            self._update(state="running", summary=f"Testing: {title}.")
            if kind not in commits:
                changes = split.code if kind == "old-tests" else split.tests
                commits[kind] = await partial_changes.commit_with(base.repo, base.commit, changes)
            ran = await self._runner.test_in_slot(self._job, commits[kind], fresh=fresh or must_run)
            self._record.runs.append({**ran, "kind": kind, "title": title})
            return ran["outcome"]

        return await verdicts.conclude(run, split, base.branch)
