"""Merges, tests and lands, one landing at a time on each branch.

The commit to land is stored before any branch moves. After a crash, the landing has happened if and
only if the base branch contains that commit.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shepherd.domain.errors import ShepherdError, StorageFailed, ToolFailed, WrongState
from shepherd.domain.events import LandingChanged, StateLoaded
from shepherd.domain.landings import Landing
from shepherd.domain.session import Landed, SessionRecord
from shepherd.domain.text import plain_output, visible
from shepherd.domain.tokens import redact
from shepherd.git import branches, git, hooks, publishing, pushing
from shepherd.hosts.environments import Environments
from shepherd.merge_queue import landing_commits, previews
from shepherd.merge_queue.checks import Checks, Failed, Passed
from shepherd.merge_queue.landings import CONSENT_TOPIC, Landings
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.scratch import Scratch
from shepherd.store import landings
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.waiting import wait_for_event
from shepherd.warm_workspaces.checkouts import WarmCheckouts
from shepherd.workspaces.repo_config import CONFIG_FILE, LandingRules
from shepherd.workspaces.repos import Base, Repos

_RECHECK_S = 2
_KEPT_CHARS = 64_000
_READ_BYTES = 2**20
_MAX_FILES = 100


@dataclass(eq=False)
class MergeWorker:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _landings: Landings
    _repos: Repos
    _scratch: Scratch
    _checkouts: WarmCheckouts
    _questions: Questions
    _environments: Environments
    _operator_token: str | None

    def __post_init__(self) -> None:
        self._workers = self._background.runner("merge queue")
        self._testing: dict[str, asyncio.Task[Passed | Failed]] = {}
        self._changed = asyncio.Event()
        self._events.on(LandingChanged, self._landing_changed)
        self._events.on(StateLoaded, lambda _: [*map(self._follow, self._landings.all.values())])
        self._questions.register(CONSENT_TOPIC, self._decide_consent, self._awaits_consent)

    def _landing_changed(self, event: LandingChanged) -> None:
        if landing := self._landings.all.get(event.data["id"]):
            self._follow(landing)

    def _follow(self, landing: Landing) -> None:
        key = landing.repo_path, landing.base_branch
        if landing.is_active:
            self._workers.start(key, partial(self._work, key))
        elif test := self._testing.pop(landing.id, None):
            test.cancel()
        self._changed.set()
        self._changed = asyncio.Event()

    async def _work(self, key: tuple[str, str]) -> None:
        checked_at: dict[str, float] = {}  # A waiting landing does not block later ones.

        def is_due(landing: Landing) -> bool:
            rested = time.monotonic() - checked_at.get(landing.id, 0) >= _RECHECK_S
            return landing.state != "waiting" or rested

        while queue := [
            landing
            for landing in self._landings.all.values()
            if landing.is_active and (landing.repo_path, landing.base_branch) == key
        ]:
            if landing := min(filter(is_due, queue), key=_place_in_queue, default=None):
                await self._guarded_step(landing)
                checked_at[landing.id] = time.monotonic()
            else:
                await wait_for_event(self._changed, _RECHECK_S)

    async def _guarded_step(self, landing: Landing) -> None:
        try:
            session = self._registry.sessions[landing.session_id]
            with self._environments.for_git(session.environment):
                await self._step(landing, session)
            await self._db.committed()
        except StorageFailed:
            await asyncio.sleep(_RECHECK_S)
        except hooks.HookRefused as refusal:
            self._set_output(landing, refusal.output.encode(errors="replace"))
            self._landings.fail(landing, str(refusal), refused_by=refusal.hook)
            with suppress(StorageFailed):
                await self._db.committed()
        except Exception as error:
            log_if_bug(error, f"finish landing {landing.id}")
            repo, ref = Path(landing.repo_path), f"refs/heads/{landing.base_branch}"
            with suppress(ShepherdError):
                if landing.commit and await git.is_ancestor(repo, landing.commit, ref):
                    await asyncio.sleep(_RECHECK_S)  # It has landed. The next step records that.
                    return
            self._landings.fail(landing, str(error))
            with suppress(StorageFailed):
                await self._db.committed()

    async def _step(self, landing: Landing, session: SessionRecord) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        git.require_repo(repo)
        tip = await git.commit_of(repo, f"refs/heads/{branch}")
        if tip is None:
            raise WrongState(f"{repo} no longer has the branch {branch}. Bring it back first.")
        if landing.commit and await git.is_ancestor(repo, landing.commit, tip):
            await self._record(landing, session)
            return
        if landing.pushed and landing.onto != tip:
            await self._record(landing, session, f"Your own {branch} has moved since, so pull it.")
            return
        if (
            landing.state == "waiting"
            and landing.passed
            and landing.onto
            and landing.commit
            and (
                obstacle := await branches.obstacle(
                    repo, branch, landing.onto, landing.commit, session.own_workspace.changes
                )
            )
        ):
            self._wait(landing, *obstacle)
            return
        rules = await self._repos.landing_rules(Base(repo, branch, tip), session)
        git_hooks = await previews.hooks_for(repo, rules, landing.method)
        if not (landing.verify and rules.runs_hooks):
            git_hooks = git_hooks._replace(names=())
        if landing.passed and landing.onto == tip:
            async with self._landings.deciding[session.id]:
                await self._move(landing, session, rules, git_hooks)
        elif rules.asks and (rules.test or git_hooks.for_commits):
            self._ask_consent(landing, session, rules)
        else:
            await self._merge_and_test(landing, session, tip, rules, git_hooks)

    async def _merge_and_test(
        self,
        landing: Landing,
        session: SessionRecord,
        tip: str,
        rules: LandingRules,
        git_hooks: hooks.Installed,
    ) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        self._questions.withdraw(session, CONSENT_TOPIC)
        landing.commit_message = landing.remarks = landing.refused_by = None
        self._advance(landing, state="testing", note=None, files=[], commit=None, passed=False)
        self._set_output(landing, b"")
        await self._landings.undone.check((landing.repo_path, branch))
        await publishing.check_snapshot(repo, landing.head)
        if rules.push_to:
            await pushing.check(repo, rules.push_to, tip, branch)
        workspace = session.own_workspace.seen_from(landing.from_branch)
        merge = await landing_commits.merge(workspace, landing.head, tip)
        merged = merge.result
        if not merged.clean:
            why, files = merge.describe_conflict(), merged.conflicts[:_MAX_FILES]
            await self._landings.send_back_or_ask(landing, "conflict", why, files)
            return
        if merged.tree == await git.tree_of(repo, tip):
            self._advance(landing, onto=tip, commit=tip, note=f"{branch} already had all of it.")
            return
        warning = await self._landings.why_repeats_undone_work(landing, tip, merged.tree)
        if warning := warning or await self._landings.why_drops_landed_work(landing):
            self._landings.fail(landing, warning, repeats_undone=True)
            return
        draft = await landing_commits.draft(session, merge, landing.method, landing.message)
        checks = Checks(
            self._scratch,
            self._checkouts,
            Base(repo, branch, tip),
            landing,
            session,
            rules,
            git_hooks,
            partial(self._set_output, landing),
            lambda note: self._advance(landing, note=note),
        )
        outcome = await self._run_until_cancelled(landing, checks, draft)
        if isinstance(outcome, Failed):
            landing.refused_by = outcome.hook
            if outcome.agent_can_fix:
                await self._landings.send_back_or_ask(landing, "failed", outcome.why, [])
            else:
                self._landings.fail(landing, outcome.why)
        elif outcome:
            remarks = list(outcome.remarks)
            if not rules.test:
                remarks.append("The repo has no `test` command, so nothing was tested.")
            if session.snapshot and not session.snapshot.complete:
                remarks.append("The files of nested git repos and submodules were left out.")
            landing.commit_message, landing.remarks = outcome.message, " ".join(remarks) or None
            self._advance(landing, onto=tip, commit=outcome.commit, passed=True)

    async def _run_until_cancelled(
        self, landing: Landing, checks: Checks, draft: landing_commits.Draft
    ) -> Passed | Failed | None:
        if not landing.is_active:
            return None
        self._testing[landing.id] = task = asyncio.create_task(checks.run(draft))
        try:
            await asyncio.wait([task])
        finally:
            if self._testing.pop(landing.id, None):
                task.cancel()
            await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    def _set_output(self, landing: Landing, output: bytes) -> None:
        text = plain_output(redact(output[-_READ_BYTES:], self._operator_token))
        landings.set_output(self._db, landing.id, text[-_KEPT_CHARS:])

    async def _move(
        self,
        landing: Landing,
        session: SessionRecord,
        rules: LandingRules,
        git_hooks: hooks.Installed,
    ) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        old, new = landing.onto, landing.commit
        if not (landing.is_active and old and new):
            return
        copied = session.own_workspace.changes
        obstacle = await branches.obstacle(repo, branch, old, new, copied)
        if obstacle is None and not landing.pushed:
            obstacle = await _hook_obstacle(session, git_hooks, branch, old, new)
        if obstacle is None and rules.push_to and not landing.pushed:
            with_hook = "pre-push" in git_hooks.names
            await pushing.push(repo, rules.push_to, new, branch, with_hook=with_hook)
            self._advance(landing, pushed=True)
            await self._db.committed()
        replaced = (
            None
            if obstacle
            else await previews.about_copied_changes(session.own_workspace, old, new)
        )
        try:
            obstacle = obstacle or await branches.move(
                repo, branch, old, new, "shepherd land", copied
            )
        except ToolFailed as error:
            if landing.pushed:
                raise ToolFailed(f"It has been pushed to {rules.push_to}. But {error}") from None
            raise
        if await git.is_ancestor(repo, new, f"refs/heads/{branch}"):
            landing.remarks = " ".join(filter(None, (landing.remarks, replaced))) or None
            await self._record(landing, session)
        elif obstacle:
            self._wait(landing, *obstacle)

    async def _record(self, landing: Landing, session: SessionRecord, note: str = "") -> None:
        assert landing.commit is not None
        repo, workspace = Path(landing.repo_path), session.own_workspace
        tree = await git.tree_of(repo, landing.head)
        # Sessions that started from this work, which the base now has in another commit.
        dependents = [
            (other, theirs)
            for other in self._registry.listed()
            if (theirs := other.workspace) and theirs.forked_at and not theirs.landed
            if theirs.repo_path == landing.repo_path
            and await git.tree_of(repo, theirs.base_commit) == tree
        ]
        ref = f"refs/shepherd/landings/{landing.id}"
        await git.git(repo, *branches.NO_HOOKS, "update-ref", ref, landing.head)
        workspace.landed = Landed(landing.head, landing.commit, landing.from_branch)
        self._registry.save(session)
        for dependent, theirs in dependents:
            theirs.landed = Landed(work=theirs.base_commit, commit=landing.commit)
            self._registry.save(dependent)
        kept = landing.note if landing.state == "testing" else None
        note = " ".join(filter(None, (note or kept, landing.remarks)))
        self._landings.update(landing, state="landed", note=note or None, files=[])

    def _ask_consent(self, landing: Landing, session: SessionRecord, rules: LandingRules) -> None:
        assert rules.asks is not None
        if session.archived_at:
            raise WrongState(
                f"You have not agreed to the commands in {CONFIG_FILE}. Restore the session and "
                "land it again, or set your own with `shepherd repo-config test=…`."
            )
        if landing.is_active and (landing.asks != rules.asks or landing.state != "waiting"):
            commands = "\n\n".join(visible(c) for c in (rules.asks.setup, rules.asks.test) if c)
            what = "test" if rules.asks.test else "set-up"
            self._questions.ask(
                session,
                CONSENT_TOPIC,
                f"Run this repo's {what} command?",
                f"Before work lands, {CONFIG_FILE} of {landing.repo_path} asks to run this as "
                f"you:\n\n{commands}",
                "Yes, and remember until it changes",
                "No, do not land it",
            )
            note = f"It waits for your consent to the repo's {what} command."
            self._advance(landing, state="waiting", note=note, asks=rules.asks, passed=False)

    async def _awaits_consent(self, session: SessionRecord) -> bool:
        landing = self._landings.latest(session)
        return bool(landing and landing.state == "waiting" and landing.asks)

    async def _decide_consent(self, session: SessionRecord, choice: Choice) -> None:
        landing = self._landings.latest(session)
        if landing and landing.asks and choice.yes:
            self._repos.consent(landing.repo_path, landing.asks)
            self._advance(landing, state="queued", note=None, asks=None)
        elif landing:
            self._advance(landing, state="failed", note="You did not agree to its test command.")

    def _wait(self, landing: Landing, why: str, files: list[str]) -> None:
        if (landing.state, landing.note) != ("waiting", why):
            self._advance(landing, state="waiting", note=why, files=files[:_MAX_FILES])

    def _advance(self, landing: Landing, **fields: object) -> None:
        if landing.is_active:  # Otherwise it was cancelled in the meantime.
            self._landings.update(landing, **fields)


def _place_in_queue(landing: Landing) -> tuple[bool, int]:
    """One that is under way ends first, and one that was sent back has lost its place."""
    return landing.state != "testing", max(landing.created_at, landing.sent_back_at)


async def _hook_obstacle(
    session: SessionRecord, git_hooks: hooks.Installed, branch: str, old: str, new: str
) -> branches.Obstacle | None:
    """Return an obstacle if the checkout's hooks are unsafe to run, or the branch is locked."""
    repo, own = git_hooks.repo, session.own_workspace.branch
    runs_in_checkout = set(git_hooks.names) - set(hooks.COMMIT_HOOKS)
    if runs_in_checkout and session.sandboxed and await git.current_branch(repo) == own:
        why = (
            f"{repo} has {own} checked out, so your git hooks could run the agent's files outside "
            "its sandbox. It lands once you switch to another branch."
        )
        return branches.Obstacle(why, [])
    is_guarded = "reference-transaction" in git_hooks.names
    if is_guarded and not await hooks.check_ref_update(repo, branch, old, new):
        return branches.Obstacle(f"git cannot lock {branch} yet, and is asked again shortly.", [])
    return None
