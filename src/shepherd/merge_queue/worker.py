"""Works through each branch's queue: merges, tests and lands one landing or one batch at a time."""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from shepherd.domain.errors import ShepherdError, StorageFailed, WrongState
from shepherd.domain.events import LandingChanged, StateLoaded
from shepherd.domain.landings import Landing
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.verifications import summary_with_files
from shepherd.git import branches, git, hooks, publishing, pushing
from shepherd.hosts.environments import Environments
from shepherd.merge_queue import landing_commits, previews
from shepherd.merge_queue.batch_planner import BatchPlanner
from shepherd.merge_queue.batches import Batches
from shepherd.merge_queue.checks import Checker, Passed
from shepherd.merge_queue.landings import CONSENT_TOPIC, Landings
from shepherd.merge_queue.moves import Moves
from shepherd.merge_queue.undone_landings import Branch
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.slots import Priority
from shepherd.system.waiting import cancel_once, wait_for_event
from shepherd.verification import consent
from shepherd.verification.reports import deciding_run
from shepherd.verification.runner import Job, Runner
from shepherd.verification.verifications import Verifications
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base, Repos

_RECHECK_S = 2
_MAX_FILES = 100

_Result = TypeVar("_Result")


@dataclass(eq=False)
class MergeWorker:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _landings: Landings
    _repos: Repos
    _questions: Questions
    _environments: Environments
    _runner: Runner
    _verifications: Verifications
    _checker: Checker
    _batches: Batches
    _moves: Moves

    def __post_init__(self) -> None:
        self._workers = self._background.runner("merge queue")
        self._testing: dict[str, asyncio.Task[Any]] = {}  # By the id of each landing in the task.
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
        elif test := self._testing.get(landing.id):
            cancel_once(test)
        self._changed.set()
        self._changed = asyncio.Event()

    def _queue(self, key: Branch) -> list[Landing]:
        active = (landing for landing in self._landings.all.values() if landing.is_active)
        here = (landing for landing in active if (landing.repo_path, landing.base_branch) == key)
        return sorted(here, key=_place_in_queue)

    async def _work(self, key: Branch) -> None:
        planner = BatchPlanner()
        checked_at: dict[str, float] = {}  # A waiting landing does not block later ones.

        def is_due(landing: Landing) -> bool:
            rested = time.monotonic() - checked_at.get(landing.id, 0) >= _RECHECK_S
            return landing.state != "waiting" or rested

        while queue := self._queue(key):
            if landing := next(filter(is_due, queue), None):
                await self._guarded_step(landing, planner)
                checked_at[landing.id] = time.monotonic()
            else:
                await wait_for_event(self._changed, _RECHECK_S)

    async def _guarded_step(self, landing: Landing, planner: BatchPlanner) -> None:
        try:
            session = self._registry.sessions[landing.session_id]
            with self._environments.for_git(session.environment):
                await self._step(landing, session, planner)
            await self._db.committed()
        except StorageFailed:
            await asyncio.sleep(_RECHECK_S)
        except hooks.HookRefused as refusal:
            output = self._runner.shown(refusal.output.encode(errors="replace"))
            for each in self._moving_with(landing):
                self._landings.set_output(each, output)
                self._landings.fail(each, str(refusal), refused_by=refusal.hook)
            with suppress(StorageFailed):
                await self._db.committed()
        except Exception as error:
            log_if_bug(error, f"finish landing {landing.id}")
            repo, ref = Path(landing.repo_path), f"refs/heads/{landing.base_branch}"
            with suppress(ShepherdError):
                if landing.commit and await git.is_ancestor(repo, landing.commit, ref):
                    await asyncio.sleep(_RECHECK_S)  # It has landed. The next step records that.
                    return
            for each in self._moving_with(landing):
                self._landings.fail(each, str(error))
            with suppress(StorageFailed):
                await self._db.committed()

    def _moving_with(self, landing: Landing) -> list[Landing]:
        """Return the active landings that have passed in one batch with this one, or just it."""
        if not (landing.passed and landing.batch_move):
            return [landing]
        queue = self._queue((landing.repo_path, landing.base_branch))
        return [each for each in queue if each.passed and each.batch_move == landing.batch_move]

    async def _step(self, landing: Landing, session: SessionRecord, planner: BatchPlanner) -> None:
        repo, branch = Path(landing.repo_path), landing.base_branch
        git.require_repo(repo)
        tip = await git.commit_of(repo, f"refs/heads/{branch}")
        if tip is None:
            raise WrongState(f"{repo} no longer has the branch {branch}. Bring it back first.")
        if landing.commit and await git.is_ancestor(repo, landing.commit, tip):
            await self._moves.record(landing)
            return
        if landing.pushed and landing.move[0] != tip:
            await self._moves.record(landing, f"Your own {branch} has moved since, so pull it.")
            return
        is_held_up = landing.state == "waiting" and landing.passed
        if is_held_up and (obstacle := await self._moves.obstacle(landing)):
            await self._wait_or_split(self._moving_with(landing), obstacle, planner)
            return
        base = Base(repo, branch, tip)
        rules = await self._repos.landing_rules(base, session)
        git_hooks = await previews.hooks_to_run(repo, rules, landing)
        if group := self._ready_to_move(landing, tip):
            if obstacle := await self._moves.move(group, rules, git_hooks):
                await self._wait_or_split(group, obstacle, planner)
        elif rules.asks and (rules.test or git_hooks.for_commits):
            self._ask_consent(landing, session, rules.asks)
        elif len(members := self._members(landing, rules, planner)) > 1:
            await self._until_cancelled(members, self._batches.test(members, base, rules, planner))
        else:
            job = Job(session, base, rules, Priority.LANDING)
            await self._merge_and_test(landing, job, git_hooks, planner)

    def _ready_to_move(self, landing: Landing, tip: str) -> list[Landing]:
        """A batch that has lost a member is built again, since its commits hold that one's work."""
        if not (landing.passed and landing.move[0] == tip):
            return []
        group, batch = self._moving_with(landing), landing.batch_move
        return group if batch is None or landing.pushed or len(group) == batch.size else []

    def _members(self, head: Landing, rules: LandingRules, planner: BatchPlanner) -> list[Landing]:
        if not (rules.test and head.is_active):
            return [head]
        return planner.members(
            head, self._queue((head.repo_path, head.base_branch)), rules.batch_size
        )

    async def _merge_and_test(
        self, landing: Landing, job: Job, git_hooks: hooks.Installed, planner: BatchPlanner
    ) -> None:
        session, (repo, branch, tip, *_), rules, _ = job
        self._landings.begin_attempt(landing, None)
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
            note = f"{branch} already had all of it."
            self._landings.advance(landing, onto=tip, commit=tip, note=note)
            return
        if warning := await self._landings.why_needs_confirmation(landing, tip, merged.tree):
            self._landings.fail(landing, warning, repeats_undone=True)
            return
        if rules.requires_proof and landing.is_unseen and not await self._is_proven(landing, job):
            return
        draft = await landing_commits.draft(session, merge, landing.method, landing.message)
        checks = self._checker.checks(job, landing, git_hooks)
        outcome = await self._until_cancelled([landing], checks.run(draft))
        if isinstance(outcome, Passed):
            untested = (
                [] if rules.test else ["The repo has no `test` command, so nothing was tested."]
            )
            remarks = [*outcome.remarks, *untested]
            self._landings.mark_passed(landing, tip, outcome.commit, outcome.message, remarks)
        elif outcome:
            queue = self._queue((landing.repo_path, branch))
            planner.failed_alone(landing, queue, is_to_blame=outcome.agent_can_fix)
            landing.refused_by = outcome.hook
            if outcome.agent_can_fix:
                await self._landings.send_back_or_ask(landing, "failed", outcome.why, [])
            else:
                self._landings.fail(landing, outcome.why)

    async def _is_proven(self, landing: Landing, job: Job) -> bool:
        """If it is not, send failing work back, and leave any other to the user."""
        self._landings.advance(landing, note="It is being verified, because of `require_proof`.")
        verifying = self._verifications.for_landing(job, landing.head)
        if (record := await self._until_cancelled([landing], verifying)) is None:
            return False
        if record.is_clean_proof or not landing.is_unseen:  # The user may just have landed it.
            self._landings.advance(landing, note=None)
            return True
        if run := deciding_run(record):
            self._landings.set_output(landing, self._runner.output_of(run["id"]))
        if record.verdict == "failing":
            await self._landings.send_back_or_ask(landing, "failed", record.summary, [])
        else:
            summary = summary_with_files(record.response(record.tree))
            why = f"It does not land by itself, because of `require_proof`. {summary}"
            self._landings.fail(landing, why, lacks_proof=True)
        return False

    async def _until_cancelled(
        self, landings: Sequence[Landing], work: Coroutine[Any, Any, _Result]
    ) -> _Result | None:
        """Do the work, but stop it and return None as soon as one of the landings is cancelled."""
        if not all(landing.is_active for landing in landings):
            work.close()
            return None
        task = asyncio.create_task(work)
        self._testing |= {landing.id: task for landing in landings}
        try:
            await asyncio.wait([task])
        finally:
            for landing in landings:
                del self._testing[landing.id]
            cancel_once(task)
            await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def _wait_or_split(
        self, group: Sequence[Landing], obstacle: branches.Obstacle, planner: BatchPlanner
    ) -> None:
        """The user's edits hold up only the members of a batch that change the same files."""
        first = group[0] if group else None
        if first and first.batch_move and obstacle.files and not first.pushed:
            repo, branch = Path(first.repo_path), first.base_branch
            blocked = [
                each
                for each in group
                if each.onto and each.commit
                if await branches.obstacle(repo, branch, each.onto, each.commit)
            ]
            planner.set_apart(blocked or group)
            for each in group:
                self._landings.advance(each, state="queued", note=None, files=[], passed=False)
            return
        for each in group:
            if (each.state, each.note) != ("waiting", obstacle.why):
                files = obstacle.files[:_MAX_FILES]
                self._landings.advance(each, state="waiting", note=obstacle.why, files=files)

    def _ask_consent(self, landing: Landing, session: SessionRecord, asks: RepoAsks) -> None:
        is_asked = landing.asks == asks and landing.state == "waiting" and not session.archived_at
        if landing.is_active and not is_asked:
            why, no = "Before work lands", "No, do not land it"
            note = consent.ask(self._questions, session, CONSENT_TOPIC, asks, why, no)
            self._landings.advance(landing, state="waiting", note=note, asks=asks, passed=False)

    async def _awaits_consent(self, session: SessionRecord) -> bool:
        landing = self._landings.latest(session)
        return bool(landing and landing.state == "waiting" and landing.asks)

    async def _decide_consent(self, session: SessionRecord, choice: Choice) -> None:
        landing = self._landings.latest(session)
        if landing and landing.asks and choice.yes:
            self._repos.consent(landing.repo_path, landing.asks)
            self._landings.advance(landing, state="queued", note=None, asks=None)
        elif landing:
            note = "You did not agree to its test command."
            self._landings.advance(landing, state="failed", note=note)


def _place_in_queue(landing: Landing) -> tuple[bool, int]:
    """One that is under way ends first, and one that was sent back has lost its place."""
    return landing.state != "testing", max(landing.created_at, landing.sent_back_at)
