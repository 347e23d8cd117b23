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
from shepherd.domain.text import listing, one_line, plain_output, visible
from shepherd.domain.tokens import redact
from shepherd.git import branches, git, merging, publishing
from shepherd.merge_queue import landing_commits
from shepherd.merge_queue.landings import CONSENT_TOPIC, Landings
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.scratch import Scratch
from shepherd.store import landings
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.waiting import wait_for_event
from shepherd.workspaces.repo_config import CONFIG_FILE, LandingRules
from shepherd.workspaces.repos import Base, Repos

_RECHECK_S = 2
_KEPT_CHARS = 64_000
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
    _questions: Questions
    _operator_token: str | None

    def __post_init__(self) -> None:
        self._workers = self._background.runner("merge queue")
        self._testing: dict[str, asyncio.Task[str | None]] = {}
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
            if landing := next(filter(is_due, queue), None):
                await self._guarded_step(landing)
                checked_at[landing.id] = time.monotonic()
            else:
                await wait_for_event(self._changed, _RECHECK_S)

    async def _guarded_step(self, landing: Landing) -> None:
        try:
            await self._step(landing, self._registry.sessions[landing.session_id])
            await self._db.committed()
        except StorageFailed:
            await asyncio.sleep(_RECHECK_S)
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
            and (obstacle := await branches.obstacle(repo, branch, landing.onto, landing.commit))
        ):
            self._wait(landing, *obstacle)
            return
        rules = await self._repos.landing_rules(Base(repo, branch, tip), session)
        if landing.passed and landing.onto == tip:
            async with self._landings.deciding[session.id]:
                await self._move(landing, session, rules)
        elif rules.asks:
            self._ask_consent(landing, session, rules)
        else:
            await self._merge_and_test(landing, session, tip, rules)

    async def _merge_and_test(
        self, landing: Landing, session: SessionRecord, tip: str, rules: LandingRules
    ) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        self._questions.withdraw(session, CONSENT_TOPIC)
        self._advance(landing, state="testing", note=None, files=[], commit=None, passed=False)
        landings.set_output(self._db, landing.id, "")
        await self._landings.undone.check((landing.repo_path, branch))
        await publishing.check_snapshot(repo, landing.head)
        workspace = session.own_workspace.seen_from(landing.from_branch)
        fork = await merging.fork_point(workspace, landing.head, tip)
        merged = await merging.onto(repo, tip, landing.head, fork)
        if not merged.clean:
            why = f"It conflicts with {branch} in {listing(merged.conflicts) or 'its folders'}."
            files = merged.conflicts[:_MAX_FILES]
            await self._landings.send_back_or_ask(landing, "conflict", why, files)
            return
        if merged.tree == await git.tree_of(repo, tip):
            self._advance(landing, onto=tip, commit=tip, note=f"{branch} already had all of it.")
            return
        warning = await self._landings.why_repeats_undone_work(landing, tip, merged.tree)
        if warning := warning or await self._landings.why_drops_landed_work(landing):
            self._landings.fail(landing, warning, repeats_undone=True)
            return
        commit = await landing_commits.make(landing, session, tip, fork, merged.tree)
        await git.git(repo, "update-ref", f"refs/shepherd/landings/{landing.id}", commit)
        if rules.test and landing.is_active:
            test = asyncio.create_task(self._test(landing, session, commit, rules))
            self._testing[landing.id] = test
            try:
                await asyncio.wait([test])
            finally:
                if self._testing.pop(landing.id, None):
                    test.cancel()
                await asyncio.wait([test])
            if not test.cancelled() and (failure := test.result()):
                await self._landings.send_back_or_ask(landing, "failed", failure, [])
                return
        notes = [] if rules.test else ["The repo has no `test` command, so nothing was tested."]
        if session.snapshot and not session.snapshot.complete:
            notes.append("The files of submodules and other repos in the workspace are not in it.")
        note = " ".join(notes) or None
        self._advance(landing, onto=tip, commit=commit, passed=True, note=note)

    async def _test(
        self, landing: Landing, session: SessionRecord, commit: str, rules: LandingRules
    ) -> str | None:
        """Run the setup and test commands. Return why they failed, or None if they passed."""
        async with self._scratch.checkout(session, commit) as place:
            for what, command in (("set-up", rules.setup), ("test", rules.test)):
                if not command:
                    continue
                ran = await self._scratch.run(place, ["/bin/sh", "-c", command], rules.timeout_s)
                output = plain_output(redact(ran.output, self._operator_token))[-_KEPT_CHARS:]
                landings.set_output(self._db, landing.id, output)
                if ran.code != 0:
                    outcome = f"failed with exit code {ran.code}"
                    if ran.code is None:
                        outcome = f"was ended after {rules.timeout_s:g} s (`test_timeout_s`)"
                    return (
                        f"Merged with {landing.base_branch}, the {what} command "
                        f"`{one_line(command)}` {outcome}."
                    )
        return None

    async def _move(self, landing: Landing, session: SessionRecord, rules: LandingRules) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        old, new = landing.onto, landing.commit
        if not (landing.is_active and old and new):
            return
        obstacle = await branches.obstacle(repo, branch, old, new)
        if obstacle is None and rules.push_to and not landing.pushed:
            await landing_commits.push(repo, rules.push_to, new, branch)
            self._advance(landing, pushed=True)
            await self._db.committed()
        try:
            obstacle = obstacle or await branches.move(repo, branch, old, new, "shepherd land")
        except ToolFailed as error:
            if landing.pushed:
                raise ToolFailed(f"It has been pushed to {rules.push_to}. But {error}") from None
            raise
        if await git.is_ancestor(repo, new, f"refs/heads/{branch}"):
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
        await git.git(repo, "update-ref", f"refs/shepherd/landings/{landing.id}", landing.head)
        workspace.landed = Landed(landing.head, landing.commit, landing.from_branch)
        self._registry.save(session)
        for dependent, theirs in dependents:
            theirs.landed = Landed(work=theirs.base_commit, commit=landing.commit)
            self._registry.save(dependent)
        kept = landing.note if landing.state == "testing" else None
        self._landings.update(landing, state="landed", note=note or kept, files=[])

    def _ask_consent(self, landing: Landing, session: SessionRecord, rules: LandingRules) -> None:
        assert rules.asks is not None
        if session.archived_at:
            raise WrongState(
                f"You have not agreed to the commands in {CONFIG_FILE}. Restore the session and "
                "land it again, or set your own with `shepherd repo-config test=…`."
            )
        if landing.is_active and (landing.asks != rules.asks or landing.state != "waiting"):
            commands = "\n\n".join(visible(c) for c in (rules.asks.setup, rules.asks.test) if c)
            self._questions.ask(
                session,
                CONSENT_TOPIC,
                "Run this repo's test command?",
                f"Before work lands, {CONFIG_FILE} of {landing.repo_path} asks to run this as "
                f"you:\n\n{commands}",
                "Yes, and remember until it changes",
                "No, do not land it",
            )
            note = "It waits for your consent to the repo's test command. See `shepherd answer`."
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
