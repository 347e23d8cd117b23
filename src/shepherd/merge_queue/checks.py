"""Makes a landing's commit, and runs the repo's commit hooks and tests on it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain.landings import Landing
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import listing, one_line
from shepherd.git import diffs, filtered_files, git, hooks
from shepherd.git.branches import NO_HOOKS
from shepherd.merge_queue import landing_commits
from shepherd.merge_queue.landing_commits import Draft
from shepherd.merge_queue.landings import Landings
from shepherd.sessions.work import commit_hooks
from shepherd.sessions.work.scratch import Scratch
from shepherd.verification.runner import Job, Runner
from shepherd.warm_workspaces.checkouts import WarmCheckouts

_SETUP, _TEST = "set-up", "test"
_CANNOT_RUN = (126, 127)  # A shell's exit codes for a program that it cannot find or start.


class Passed(NamedTuple):
    commit: str
    message: str
    remarks: list[str]


class Failed(NamedTuple):
    why: str
    agent_can_fix: bool
    hook: str | None = None


class _StepFailed(Exception):
    """``agent_can_fix`` is None if that depends on whether the step passes on the base."""

    def __init__(
        self, step: str, why: str, output: bytes, *, agent_can_fix: bool | None = None
    ) -> None:
        self.step, self.why, self.output, self.agent_can_fix = step, why, output, agent_can_fix


@dataclass(eq=False)
class Checker:
    """Holds what the checks of every landing need."""

    scratch: Scratch
    checkouts: WarmCheckouts
    runner: Runner
    landings: Landings

    def checks(self, job: Job, landing: Landing, git_hooks: hooks.Installed) -> "Checks":
        parts = self.scratch, self.checkouts, self.runner, self.landings
        return Checks(*parts, job, landing, git_hooks)


@dataclass(eq=False)
class Checks:
    """The checks of one attempt to land."""

    _scratch: Scratch
    _checkouts: WarmCheckouts
    _runner: Runner
    _landings: Landings
    _job: Job
    _landing: Landing
    _hooks: hooks.Installed
    _remark: str | None = None  # Says that an earlier set-up or test run was reused.

    def __post_init__(self) -> None:
        self._session, self._base, self._rules, _ = self._job

    async def run(self, draft: Draft) -> Passed | Failed:
        if not (self._rules.test or self._hooks.for_commits):
            return Passed(await self._make(draft, self._session), draft.message, [])
        if self._runner.is_full(self._job):
            self._landings.advance(self._landing, note="It waits for another test run to end.")
        return await self._runner.in_slot(self._job, lambda: self._check(draft))

    async def commit_untested(self, draft: Draft, author: SessionRecord) -> Passed | None:
        """Make the commit for a batch. Return None if `setup` fails or a hook refuses it."""
        commit = await self._make(draft, author)
        if not self._hooks.for_commits:
            return Passed(commit, draft.message, [])

        async def run_hooks() -> Passed:
            async with self._set_up(commit) as place:
                revised, remarks = await self._revise(
                    place, draft, *await self._run_hooks(place, draft)
                )
            final = commit if revised == draft else await self._make(revised, author)
            return Passed(final, revised.message, remarks)

        try:
            return await self._runner.in_slot(self._job, run_hooks)
        except _StepFailed:
            return None

    def _set_output(self, output: bytes) -> None:
        self._landings.set_output(self._landing, self._runner.shown(output))

    async def _check(self, draft: Draft) -> Passed | Failed:
        if self._landing.note:
            self._landings.advance(self._landing, note=None)
        try:
            return await self._check_work(draft)
        except _StepFailed as error:
            failure = error
        self._set_output(failure.output)
        hook = failure.step if failure.step in hooks.COMMIT_HOOKS else None
        if failure.agent_can_fix is not None:
            return Failed(failure.why, failure.agent_can_fix, hook)
        branch = self._landing.base_branch
        note = f"{failure.why} Shepherd is checking whether {branch} passes without it."
        self._landings.advance(self._landing, note=note)
        try:
            await self._check_base(draft.tip, failure.step)
        except _StepFailed as on_base:
            # A saved set-up that no longer works may be the cause.
            await self._checkouts.forget(self._session, self._base, self._rules)
            if on_base.output != failure.output:
                heading = f"\n--- On {branch}, without the work ---\n".encode()
                self._set_output(failure.output + heading + on_base.output)
            return Failed(f"{failure.why} {self._about_the_base(on_base.step)}", False, hook)
        return Failed(failure.why, True, hook)

    async def _check_work(self, draft: Draft) -> Passed:
        commit = await self._make(draft, self._session)
        remarks: list[str] = []
        is_tested = False
        if self._hooks.for_commits:
            async with self._set_up(commit) as place:
                report, output = await self._run_hooks(place, draft)
                revised, remarks = await self._revise(place, draft, report, output)
                if revised != draft:
                    draft, commit = revised, await self._make(revised, self._session)
                if report.is_intact and await self._needs_test(commit):
                    self._set_output(await self._run_test(place, commit))
                is_tested = report.is_intact
        if not is_tested and await self._needs_test(commit):
            async with self._set_up(commit) as place:
                self._set_output(await self._run_test(place, commit))
        return Passed(commit, draft.message, [*remarks, *filter(None, [self._remark])])

    async def _needs_test(self, commit: str) -> bool:
        earlier = await self._runner.earlier_pass(self._job, commit) if self._rules.test else None
        if earlier:
            self._landings.set_output(self._landing, self._runner.output_of(earlier["id"]))
            self._remark = "The same files had already passed the tests, which were not run again."
        return bool(self._rules.test and not earlier)

    @asynccontextmanager
    async def _set_up(self, commit: str) -> AsyncIterator[SessionRecord]:
        checkout = self._checkouts.checkout(self._session, self._base, commit, self._rules)
        async with checkout as (place, is_set_up, self._remark):
            if (setup := self._rules.setup) and not is_set_up:
                ran = await self._scratch.run(
                    place, ["/bin/sh", "-c", setup], self._rules.timeout_s
                )
                self._require_success(_SETUP, setup, *ran)
            yield place

    async def _check_base(self, tip: str, step: str) -> None:
        async with self._set_up(tip) as place:
            if step == _TEST:
                await self._run_test(place, tip)
            elif step != _SETUP:
                await self._run_hooks(place, None)

    def _about_the_base(self, step: str) -> str:
        branch = self._landing.base_branch
        if step in (_SETUP, _TEST):
            found = f"The {step} command also fails on {branch} without this work"
            remedy = f"Fix {branch} or the command, and try again."
        else:
            found = f"It also refuses an empty commit on {branch}"
            remedy = "If it needs installed packages, have the repo's `setup` install them."
            if self._session.sandboxed:
                remedy += " SHEPHERD_SANDBOX_MOUNTS gives a sandbox more of your tools."
        if self._session.sandboxed:
            found += f" in the `{self._session.sandbox_profile}` sandbox"
        if any(request.kind == "host" for request in self._session.state.all_requests):
            remedy = f"A host was refused, so answer that request first. {remedy}"
        return f"{found}, so the work is not sent back to the agent. {remedy}"

    async def _make(self, draft: Draft, author: SessionRecord) -> str:
        commit = await landing_commits.make(author, draft)
        ref = f"refs/shepherd/landings/{self._landing.id}"
        await git.output(draft.repo, *NO_HOOKS, "update-ref", ref, commit)
        return commit

    async def _run_test(self, place: SessionRecord, commit: str) -> bytes:
        run = await self._runner.test_in(self._job, place, commit)
        output = self._runner.output_of(run["id"]).encode()
        self._require_success(_TEST, self._rules.test or "", run["exitCode"], output)
        return output

    def _require_success(self, step: str, command: str, code: int | None, output: bytes) -> None:
        if code != 0:
            outcome = self._timed_out if code is None else f"failed with exit code {code}"
            what = f"the {step} command `{one_line(command)}`"
            why = f"Merged with {self._landing.base_branch}, {what} {outcome}."
            raise _StepFailed(step, why, output)

    @property
    def _timed_out(self) -> str:
        return f"was ended after {self._rules.timeout_s:g} s (`test_timeout_s`)"

    async def _run_hooks(
        self, place: SessionRecord, draft: Draft | None
    ) -> tuple[commit_hooks.Report, bytes]:
        """With no draft, run `pre-commit` on the checkout with nothing staged."""
        ran, report = await commit_hooks.run(
            self._scratch,
            place,
            self._hooks,
            self._rules.timeout_s,
            parent=draft.tip if draft else place.own_workspace.base_commit,
            merged=draft.merged if draft else None,
            messages=[*filter(None, (draft.message, draft.uncommitted_message))] if draft else [],
            checked=draft.merged_messages if draft else (),
        )
        if report is None:
            outcome = self._timed_out if ran.code is None else "did not finish"
            why = f"The run of the git hooks {outcome}."
            raise _StepFailed(self._hooks.for_commits[0], why, ran.output, agent_can_fix=False)
        if report.refusal is None:
            return report, ran.output
        hook, code, message = report.refusal
        if hook not in hooks.MESSAGE_HOOKS:
            why = f"The git hook `{hook}` refused the changes, with exit code {code}."
            raise _StepFailed(hook, why, ran.output)
        subject = one_line(message.partition("\n")[0])
        why = f'The git hook `{hook}` refused the message "{subject}", with exit code {code}.'
        can_fix = message != (self._landing.message or "").strip() and code not in _CANNOT_RUN
        raise _StepFailed(hook, why, ran.output, agent_can_fix=can_fix)

    async def _revise(
        self, place: SessionRecord, draft: Draft, report: commit_hooks.Report, output: bytes
    ) -> tuple[Draft, list[str]]:
        """Return the draft with the hooks' edits, and remarks that tell the user about them."""
        self._set_output(output)
        message, *others = report.messages
        if not all(report.messages):
            why = "A git hook left the commit message empty."
            raise _StepFailed("commit-msg", why, output, agent_can_fix=False)
        revised = draft._replace(
            tree=report.tree, message=message, uncommitted_message=others[0] if others else None
        )
        remarks = []
        if report.tree != draft.tree:
            await self._scratch.import_tree(place, report.tree)
            edits = await diffs.changes(draft.repo, draft.tree, report.tree)
            files = listing([git.shown(edit.path) for edit in edits])
            if not await self._may_take(draft, edits):
                why = (
                    f"The git hooks changed {files} inside the sandbox, and that cannot land "
                    "unseen. The work itself must have those changes."
                )
                patch = await git.output(draft.repo, "diff-tree", "-p", draft.tree, report.tree)
                raise _StepFailed("pre-commit", why, output + patch, agent_can_fix=True)
            remarks.append(f"Your git hooks changed {files}.")
        if message.split() != draft.message.split():
            remarks.append("Your git hooks changed the message.")
        return revised, remarks

    async def _may_take(self, draft: Draft, edits: list[diffs.Change]) -> bool:
        """Say whether the hooks' edits may land.

        In a sandbox they may be the agent's doing. They are then taken only if a fix by the agent
        would land unseen too, and only for the work's own files that need no filter.
        """
        session, landing = self._session, self._landing
        if not session.sandboxed:
            return True
        if not landing.may_go_back or (landing.needs_approval and session.auto_review):
            return False
        own = {change.path for change in await diffs.changes(draft.repo, draft.tip, draft.tree)}
        if any(edit.path not in own or edit.letter != "M" for edit in edits):
            return False
        paths = [os.fsdecode(edit.path) for edit in edits]
        return not (await filtered_files.drivers_in(draft.repo, [draft.tree], paths))[draft.tree]
