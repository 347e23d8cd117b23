"""Runs each attempt's tests on the others' code, and lays the attempts side by side."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shepherd.attempts import ranking
from shepherd.attempts.groups import members
from shepherd.domain import shipping_responses
from shepherd.domain.attempt_responses import (
    ComparedAttempt,
    Comparison,
    ComparisonState,
    CrossTest,
)
from shepherd.domain.attempts import Attempt
from shepherd.domain.errors import BadInput, StorageFailed, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import counted, well_formed
from shepherd.git import diffs, partial_changes
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.system.background import Background, log_if_bug
from shepherd.system.slots import Priority
from shepherd.verification import splitting
from shepherd.verification.bases import Bases, BaseView, settings_hash
from shepherd.verification.runner import Job, Runner, strictest
from shepherd.verification.splitting import Split
from shepherd.verification.verifications import Verifications
from shepherd.verification.verifier import NO_TEST_COMMAND
from shepherd.workspaces.repos import Base, Repos


@dataclass(eq=False)
class Comparisons:
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _repos: Repos
    _bases: Bases
    _runner: Runner
    _verifications: Verifications

    def __post_init__(self) -> None:
        self._running = self._background.runner("comparisons")
        self._inputs_of_run: dict[str, str] = {}
        self._bases.add_step(self._reconcile)

    def of(self, group: str) -> Comparison:
        everyone = members(self._registry, group)
        live = [session for session, _ in everyone if not session.archived_at]
        kept = next((session for session, attempt in everyone if attempt.is_kept), None)
        finished = list(filter(self._bases.is_finished, live))
        inputs = self._inputs(finished)
        rows = [_row(s, a, is_compared=bool(kept) or a.compared == inputs) for s, a in everyone]
        best_first = ranking.ranked([row for row in rows if row["note"] is None])
        busy = sum(session.state.status.kind in ("running", "blocked") for session in live)
        state: ComparisonState = "compared"
        summary = ranking.summary_of(best_first)
        if kept:
            state, summary = "kept", f"You have kept {kept.name}."
        elif busy:
            state, summary = "working", f"{counted(busy, 'attempt')} must still finish."
        elif any(s.verification and s.verification.state == "waiting" for s in finished):
            state, summary = "comparing", "It waits for your consent to the repo's test command."
        elif not _are_compared(finished, inputs):
            state, summary = "comparing", "Each attempt's tests are being run on the others' code."
        return {
            "id": group,
            "state": state,
            "summary": summary,
            "keptId": kept.id if kept else None,
            "attempts": [*best_first, *(row for row in rows if row["note"])],
        }

    async def diff(self, group: str, old_id: str, new_id: str) -> shipping_responses.Diff:
        """Return what turns one attempt's files into another's."""
        sessions = {session.id: session for session, _ in members(self._registry, group)}
        if not (old_id in sessions and new_id in sessions):
            raise BadInput("Both sessions must be attempts at this task. See `shepherd compare`.")
        old, new = [(await self._work.snapshot(sessions[key])).commit for key in (old_id, new_id)]
        files, truncated = await diffs.files(repo_of(sessions[new_id]), old, new)
        return {
            "base": old, "head": new, "seen": None, "truncated": truncated, "note": None,
            "files": files,
        }  # fmt: skip

    def _inputs(self, finished: Sequence[SessionRecord]) -> str:
        """Hash all that a comparison depends on. A base that moves does not outdate it."""
        repos = {Path(session.own_workspace.repo_path) for session in finished}
        parts = [
            (
                session.id,
                session.snapshot and session.snapshot.tree,
                session.user_prompt_at,
                session.verification is not None and session.verification.state == "waiting",
            )
            for session in finished
        ]
        settings = sorted(settings_hash(self._repos.own_config(repo)) for repo in repos)
        return hashlib.sha256(ascii((parts, settings)).encode()).hexdigest()[:16]

    async def _reconcile(self, views: list[BaseView]) -> None:
        due = {}
        for view in views:
            groups: defaultdict[str, list[SessionRecord]] = defaultdict(list)
            for session in view.sessions:
                if session.attempt and not session.archived_at:
                    groups[session.attempt.group].append(session)
            for group, live in groups.items():
                finished = list(filter(self._bases.is_finished, live))
                is_busy = any(session.state.status.kind == "running" for session in live)
                is_decided = any(session.attempt and session.attempt.is_kept for session in live)
                inputs = "" if is_busy or is_decided else self._inputs(finished)
                if inputs and not _are_compared(finished, inputs):
                    due[group] = inputs, partial(self._compare, group, finished, view.base, inputs)
                    self._set_ranks(live, {})
        for group, inputs in list(self._inputs_of_run.items()):
            if group not in due or due[group][0] != inputs:
                self._running.cancel(group)
                del self._inputs_of_run[group]
        for group, (inputs, compare) in due.items():
            self._inputs_of_run[group] = inputs
            self._running.start(group, compare)

    async def _compare(
        self, group: str, sessions: list[SessionRecord], base: Base, inputs: str
    ) -> None:
        splits: dict[str, Split] = {}
        problems: dict[str, str] = {}
        results: dict[str, list[CrossTest]] = {}
        for session in sessions:
            with _noting_failure(session, problems):
                splits[session.id] = await self._verify_and_split(session, base)
        for session in (each for each in sessions if each.id in splits):
            with _noting_failure(session, problems):
                results[session.id] = await self._cross_test(session, base, splits)
        for session in sessions:
            if attempt := session.attempt:
                attempt.compared, attempt.problem = inputs, problems.get(session.id)
                attempt.cross_tests = results.get(session.id, [])
                if session.state.phase == "finished":
                    attempt.took_ms = max(session.state.phase_at - session.created_at, 0)
                self._registry.announce(session)
        self._set_ranks(
            sessions, {row["sessionId"]: row["rank"] for row in self.of(group)["attempts"]}
        )

    def _set_ranks(self, sessions: list[SessionRecord], ranks: dict[str, int | None]) -> None:
        for session in sessions:
            if session.attempt and session.attempt.rank != ranks.get(session.id):
                session.attempt.rank = ranks.get(session.id)
                self._registry.announce(session)

    async def _verify_and_split(self, session: SessionRecord, base: Base) -> Split:
        snapshot = await self._work.snapshot(session)
        if not await self._work.adds_something(session, snapshot):
            raise WrongState("It has no unlanded changes.")
        await self._verifications.wait_for_verdict(session, snapshot)
        rules = await self._repos.landing_rules(base, session)
        if rules.asks or not rules.test:
            declined = "You have not agreed to the repo's test command. Run `shepherd verify`."
            raise WrongState(declined if rules.test else NO_TEST_COMMAND)
        work = await splitting.on_base(session, snapshot.commit, base) or base.commit
        return await splitting.split(base.repo, base.commit, work, rules)

    async def _cross_test(
        self, session: SessionRecord, base: Base, splits: dict[str, Split]
    ) -> list[CrossTest]:
        found: list[CrossTest] = []
        for other_id, theirs in splits.items():
            if theirs.tests:
                changes = [*splits[session.id].code, *theirs.tests]
                commit = await partial_changes.commit_with(base.repo, base.commit, changes)
                both = {session.id: session, other_id: self._registry.sessions[other_id]}
                like = strictest(list(both.values()))
                rules = await self._repos.landing_rules(base, like)
                run = await self._runner.test(Job(like, base, rules, Priority.AUTOMATIC), commit)
                found.append({"testsOf": other_id, "outcome": run["outcome"], "runId": run["id"]})
        return found


@contextmanager
def _noting_failure(session: SessionRecord, problems: dict[str, str]) -> Iterator[None]:
    """An attempt that cannot be tested must not stop the comparison of the others."""
    try:
        yield
    except StorageFailed:
        raise
    except Exception as error:
        log_if_bug(error, f"compare the attempt of session {session.id}")
        problems[session.id] = well_formed(str(error))


def _are_compared(sessions: Sequence[SessionRecord], inputs: str) -> bool:
    return all(session.attempt and session.attempt.compared == inputs for session in sessions)


def _row(session: SessionRecord, attempt: Attempt, *, is_compared: bool) -> ComparedAttempt:
    shown, is_compared = session.response(), is_compared and attempt.compared is not None
    note = attempt.problem
    if not is_compared:
        status = "{status}/{reason}".format(**shown)
        note = "It has not been compared yet." if shown["status"] == "done" else f"It is {status}."
    has_finished = session.state.phase == "finished" and not session.archived_at
    took_ms = session.state.phase_at - session.created_at if has_finished else attempt.took_ms
    return {
        "sessionId": session.id,
        "name": session.name,
        "number": attempt.number,
        "rank": None,
        "agentProvider": session.agent_provider,
        "model": session.model,
        "prompt": session.prompt,
        "archived": bool(session.archived_at),
        "verification": shown["verification"],
        "changeSummary": shown["changeSummary"],
        "durationMs": took_ms,
        "costUsd": session.cost_usd,
        "crossTests": attempt.cross_tests if is_compared else [],
        "note": note,
    }
