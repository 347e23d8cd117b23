"""Runs a repo's tests on a commit, for landings, verdicts, trial merges and comparisons.

All of these share the limits on concurrency, and the record of the trees that have passed.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from shepherd.domain.errors import NotFound
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import plain_output
from shepherd.domain.tokens import redact
from shepherd.domain.verification_responses import Run, RunOutcome, WholeRun
from shepherd.git import git
from shepherd.hosts.environments import Environments
from shepherd.sessions.work.scratch import CommandResult, Scratch
from shepherd.store import test_runs
from shepherd.store.database import Database
from shepherd.system.clock import now_ms
from shepherd.system.slots import Priority, Slots
from shepherd.warm_workspaces.checkouts import WarmCheckouts
from shepherd.warm_workspaces.folders import included_versions
from shepherd.warm_workspaces.rules import fingerprint
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repo_config import LOOSEST_FIRST, LandingRules
from shepherd.workspaces.repos import Base

_PASS_COUNTS_FOR_MS = 86_400_000  # Packages and tools change even when no file of the repo does.
_KEPT_CHARS = 64_000
_READ_BYTES = 2**20
# A shell's exit codes for a program that it cannot find or start, or that a signal has ended.
_CRASH_CODES = {126, 127, *range(129, 160)}

_Result = TypeVar("_Result")


class Job(NamedTuple):
    """How a commit is tested."""

    session: SessionRecord  # It gives the profile, the allowlist and the variables.
    base: Base  # It holds no unlanded work.
    rules: LandingRules
    priority: Priority


def strictest(sessions: Sequence[SessionRecord]) -> SessionRecord:
    """Return a record under which the work of all these sessions may run together.

    It belongs to no session, so none is asked about a host that another's code wanted.
    """
    if len(sessions) == 1:
        return sessions[0]
    chosen = max(sessions, key=lambda session: LOOSEST_FIRST.index(session.sandbox_profile))
    equals = [session for session in sessions if session.sandbox_profile == chosen.sandbox_profile]
    hosts = [h for h in chosen.allowed_hosts if all(h in other.allowed_hosts for other in equals)]
    return replace(chosen, id="", allowed_hosts=hosts)


@dataclass(eq=False)
class Runner:
    _db: Database
    _slots: Slots
    _workspaces: Workspaces
    _environments: Environments
    _scratch: Scratch
    _checkouts: WarmCheckouts
    _operator_token: str | None

    def get(self, run_id: str) -> WholeRun:
        if run := test_runs.find(self._db, run_id):
            return run
        raise NotFound(
            f"That run is unknown, or is no longer among the latest {test_runs.MAX_RUNS:,}. "
            "Run the tests again."
        )

    def output_of(self, run_id: str) -> str:
        run = test_runs.find(self._db, run_id)
        return run["output"] if run else ""

    async def in_slot(self, job: Job, work: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
        """Do work that runs the repo's commands. A landing can make it start again."""
        return await self._slots.run(job.priority, job.base.repo, job.rules.max_runs, work)

    def is_full(self, job: Job) -> bool:
        return self._slots.is_full(job.base.repo, job.rules.max_runs)

    async def test(self, job: Job, commit: str, *, fresh: bool = False) -> Run:
        """Wait for a slot and test the commit. Unless ``fresh``, an earlier pass is reused."""
        if not fresh and (earlier := await self.earlier_pass(job, commit)):
            return earlier
        return await self.in_slot(job, lambda: self.test_in_slot(job, commit, fresh=fresh))

    async def test_in_slot(self, job: Job, commit: str, *, fresh: bool = False) -> Run:
        """Like `test`, for a caller that has a slot."""
        if not fresh and (earlier := await self.earlier_pass(job, commit)):
            return earlier
        checkout = self._checkouts.checkout(job.session, job.base, commit, job.rules)
        async with checkout as (place, is_set_up, _):
            if job.rules.setup and not is_set_up:
                ran, took_ms = await self._run(job, place, job.rules.setup)
                if ran.code != 0:
                    return self._store("", job.rules.setup, ran, took_ms, "setup-failed")
            return await self.test_in(job, place, commit)

    async def test_in(self, job: Job, place: SessionRecord, commit: str) -> Run:
        """Test a checkout that is set up, and that has exactly the files of the commit."""
        command, key = job.rules.test or "", await self._key(job, commit)
        ran, took_ms = await self._run(job, place, command)
        return self._store(key, command, ran, took_ms, _outcome(ran.code))

    async def earlier_pass(self, job: Job, commit: str) -> Run | None:
        """Return a recent run that passed on the same files, unless another has failed on them."""
        key = await self._key(job, commit)
        runs = test_runs.since(self._db, key, now_ms() - _PASS_COUNTS_FOR_MS)
        if runs and all(run["outcome"] == "passed" for run in runs):
            return {**runs[-1], "reused": True}
        return None

    async def have_same_files(self, one: SessionRecord, other: SessionRecord) -> bool:
        """Say whether one scratch checkout serves both, which a sparse checkout can prevent."""
        patterns = self._workspaces.scratch_patterns
        return await patterns(one) == await patterns(other)

    def shown(self, output: bytes) -> str:
        return plain_output(redact(output[-_READ_BYTES:], self._operator_token))[-_KEPT_CHARS:]

    async def _run(self, job: Job, place: SessionRecord, command: str) -> tuple[CommandResult, int]:
        began, argv = time.monotonic(), ["/bin/sh", "-c", command]
        is_nice = job.priority is not Priority.LANDING
        ran = await self._scratch.run(place, argv, job.rules.timeout_s, nice=is_nice)
        return ran, round(1000 * (time.monotonic() - began))

    async def _key(self, job: Job, commit: str) -> str:
        like = replace(job.session, setup=None, done_setup=None)
        parts = (
            await git.tree_of(job.base.repo, commit),
            job.rules.setup,
            job.rules.test,
            fingerprint(like, self._environments.of(like)),
            await included_versions(job.base.repo),
            (await self._workspaces.scratch_patterns(like)).hex(),
        )
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _store(
        self, key: str, command: str, ran: CommandResult, took_ms: int, outcome: RunOutcome
    ) -> Run:
        run: Run = {
            "id": str(uuid.uuid4()),
            "outcome": outcome,
            "exitCode": ran.code,
            "durationMs": took_ms,
            "reused": False,
            "createdAt": now_ms(),
        }
        test_runs.add(self._db, key, run, command, self.shown(ran.output))
        return run


def _outcome(code: int | None) -> RunOutcome:
    if code is None:
        return "timed-out"
    if code < 0 or code in _CRASH_CODES:
        return "crashed"
    return "failed" if code else "passed"
