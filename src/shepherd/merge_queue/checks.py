"""Makes a landing's commit, and runs the repo's commit hooks and tests on it."""

import os
from collections.abc import AsyncIterator, Callable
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
from shepherd.sessions.work import commit_hooks
from shepherd.sessions.work.scratch import Scratch
from shepherd.warm_workspaces.checkouts import WarmCheckouts
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base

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
class Checks:
    """The checks of one attempt to land."""

    _scratch: Scratch
    _checkouts: WarmCheckouts
    _base: Base
    _landing: Landing
    _session: SessionRecord
    _rules: LandingRules
    _hooks: hooks.Installed
    _set_output: Callable[[bytes], None]
    _set_note: Callable[[str], None]
    _about_setup: str | None = None

    async def run(self, draft: Draft) -> Passed | Failed:
        try:
            return await self._check_work(draft)
        except _StepFailed as error:
            failure = error
        self._set_output(failure.output)
        hook = failure.step if failure.step in hooks.COMMIT_HOOKS else None
        if failure.agent_can_fix is not None:
            return Failed(failure.why, failure.agent_can_fix, hook)
        branch = self._landing.base_branch
        self._set_note(f"{failure.why} Shepherd is checking whether {branch} passes without it.")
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
        commit, is_tested = await self._make(draft), not self._rules.test
        remarks: list[str] = []
        if self._hooks.for_commits:
            async with self._set_up(commit) as place:
                report, output = await self._run_hooks(place, draft)
                revised, remarks = await self._revise(place, draft, report, output)
                if revised != draft:
                    draft, commit = revised, await self._make(revised)
                if report.is_intact and not is_tested:
                    self._set_output(await self._run_command(place, _TEST))
                    is_tested = True
        if not is_tested:
            async with self._set_up(commit) as place:
                self._set_output(await self._run_command(place, _TEST))
        return Passed(commit, draft.message, [*remarks, *filter(None, [self._about_setup])])

    @asynccontextmanager
    async def _set_up(self, commit: str) -> AsyncIterator[SessionRecord]:
        checkout = self._checkouts.checkout(self._session, self._base, commit, self._rules)
        async with checkout as (place, is_set_up, self._about_setup):
            if not is_set_up:
                await self._run_command(place, _SETUP)
            yield place

    async def _check_base(self, tip: str, step: str) -> None:
        async with self._set_up(tip) as place:
            if step == _TEST:
                await self._run_command(place, _TEST)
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

    async def _make(self, draft: Draft) -> str:
        commit = await landing_commits.make(self._session, draft)
        ref = f"refs/shepherd/landings/{self._landing.id}"
        await git.output(draft.repo, *NO_HOOKS, "update-ref", ref, commit)
        return commit

    async def _run_command(self, place: SessionRecord, step: str) -> bytes:
        if not (command := self._rules.setup if step == _SETUP else self._rules.test):
            return b""
        ran = await self._scratch.run(place, ["/bin/sh", "-c", command], self._rules.timeout_s)
        if ran.code == 0:
            return ran.output
        outcome = self._timed_out if ran.code is None else f"failed with exit code {ran.code}"
        what = f"the {step} command `{one_line(command)}`"
        why = f"Merged with {self._landing.base_branch}, {what} {outcome}."
        raise _StepFailed(step, why, ran.output)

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
