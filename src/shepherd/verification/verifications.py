"""Starts and cancels verifications, and keeps each verdict's `current` true."""

from dataclasses import dataclass
from functools import partial

from shepherd.domain import verification_responses
from shepherd.domain.errors import StorageFailed, WrongState
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import well_formed
from shepherd.domain.verifications import Verification
from shepherd.git import git, merging
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.store.database import Database
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms
from shepherd.system.slots import Priority
from shepherd.verification import consent
from shepherd.verification.bases import Bases, BaseView, settings_hash
from shepherd.verification.runner import Job, Runner
from shepherd.verification.verifier import QUEUED, Verifier
from shepherd.workspaces.repos import Base, Repos

CONSENT_TOPIC = "verification"


@dataclass(eq=False)
class Verifications:
    _db: Database
    _background: Background
    _registry: SessionRegistry
    _work: Work
    _repos: Repos
    _questions: Questions
    _bases: Bases
    _runner: Runner

    def __post_init__(self) -> None:
        self._running = self._background.runner("verifications")
        self._for_landings: set[str] = set()  # The sessions that the merge queue is verifying.
        self._bases.add_step(self._reconcile)
        self._questions.register(CONSENT_TOPIC, self._decide_consent, self._awaits_consent)

    async def start(
        self, session: SessionRecord, *, fresh: bool = False
    ) -> verification_responses.Verification:
        """Verify the work as it stands. Asking again while that runs changes nothing."""
        snapshot = await self._work.snapshot(session)
        if not await self._work.adds_something(session, snapshot):
            raise WrongState(
                f"{session.name} has no unlanded changes, so there is nothing to verify."
            )
        base, record = await self._base_of(session), session.verification
        is_same = record and record.is_active and record.tree == snapshot.tree
        is_repeat = record and is_same and record.is_requested and record.is_fresh >= fresh
        if not (record and (is_repeat or session.id in self._for_landings)):
            record = self._open(session, snapshot.commit, snapshot.tree, base)
            record.is_requested, record.is_fresh = True, fresh
            self._begin(session, record)
        await self._db.committed()
        return record.response(snapshot.tree)

    async def cancel(self, session: SessionRecord) -> verification_responses.Verification:
        record = session.verification
        if not (record and record.is_active):
            raise WrongState(
                f"{session.name} is not being verified, so there is nothing to cancel."
            )
        if session.id in self._for_landings:
            raise WrongState("Its landing needs this verdict. Use `shepherd land --cancel`.")
        self._stop(session, record, "It was cancelled.")
        await self._db.committed()
        return record.response(session.snapshot.tree if session.snapshot else None)

    async def for_landing(self, job: Job, head: str) -> Verification:
        """Return the verdict on ``head`` and exactly the job's base. The caller has the consent."""
        session, base = job.session, job.base
        tree, last = await git.tree_of(base.repo, head) or "", session.verification
        inputs = tree, base.commit, settings_hash(self._repos.own_config(base.repo))
        if last and last.verdict and (last.tree, last.base, last.settings) == inputs:
            return last
        record = self._open(session, head, tree, base)
        self._for_landings.add(session.id)
        try:
            await self._verify(job, record)
        finally:
            self._for_landings.discard(session.id)
        return record

    async def wait_for_verdict(self, session: SessionRecord, snapshot: Snapshot) -> None:
        """Verify these files unless that has been done, and wait for it to end."""
        last, base = session.verification, await self._base_of(session)
        if last is None or last.tree != snapshot.tree:
            self._begin(session, self._open(session, snapshot.commit, snapshot.tree, base))
        await self._running.wait(session.id)

    async def _base_of(self, session: SessionRecord) -> Base:
        workspace = session.own_workspace
        if tip := await merging.base_tip(workspace):
            return Base(repo_of(session), workspace.base_branch, tip)
        raise WrongState(_base_is_gone(workspace.base_branch))

    def _open(self, session: SessionRecord, head: str, tree: str, base: Base) -> Verification:
        self._running.cancel(session.id)
        self._questions.withdraw(session, CONSENT_TOPIC)
        session.verification = record = Verification(
            head=head,
            tree=tree,
            base=base.commit,
            settings=settings_hash(self._repos.own_config(base.repo)),
            summary=QUEUED,
            updated_at=now_ms(),
        )
        self._registry.announce(session)
        return record

    def _begin(self, session: SessionRecord, record: Verification) -> None:
        self._running.start(session.id, partial(self._run, session, record))

    async def _run(self, session: SessionRecord, record: Verification) -> None:
        try:
            base = Base(repo_of(session), session.own_workspace.base_branch, record.base)
            rules = await self._repos.landing_rules(base, session)
            if rules.test and rules.asks:
                why, no = "To verify the work", "No, do not verify it"
                note = consent.ask(self._questions, session, CONSENT_TOPIC, rules.asks, why, no)
                record.asks = rules.asks
                self._update(session, record, state="waiting", summary=note)
                return
        except Exception as error:
            self._fail(session, record, error)
            return
        priority = Priority.REQUESTED if record.is_requested else Priority.AUTOMATIC
        await self._verify(Job(session, base, rules, priority), record)

    async def _verify(self, job: Job, record: Verification) -> None:
        update = partial(self._update, job.session, record)
        try:
            await Verifier(self._runner, job, record, update).verify()
        except StorageFailed:  # The record has been rolled back, and `_reconcile` starts it again.
            raise
        except Exception as error:
            self._fail(job.session, record, error)

    def _fail(self, session: SessionRecord, record: Verification, error: Exception) -> None:
        log_if_bug(error, f"verify the work of session {session.id}")
        self._update(session, record, state="error", summary=well_formed(str(error)))

    def _stop(self, session: SessionRecord, record: Verification, why: str) -> None:
        self._running.cancel(session.id)
        self._questions.withdraw(session, CONSENT_TOPIC)
        self._update(session, record, state="cancelled", summary=why)

    def _update(self, session: SessionRecord, record: Verification, **fields: object) -> None:
        if record.is_active:  # Otherwise it was cancelled, and its task has yet to notice.
            for name, value in fields.items():
                setattr(record, name, value)
            record.updated_at = now_ms()
            self._registry.announce(session)

    async def _reconcile(self, views: list[BaseView]) -> None:
        for view in views:
            for session in view.sessions:
                if session.verification and session.id not in self._for_landings:
                    self._follow(session, session.verification, view)
            for session in view.finished if view.base.commit else ():
                if session.snapshot and _is_due(session, session.snapshot, view):
                    head, tree = session.snapshot.commit, session.snapshot.tree
                    self._begin(session, self._open(session, head, tree, view.base))

    def _follow(self, session: SessionRecord, record: Verification, view: BaseView) -> None:
        """Mark a verdict that is outdated, and cancel or restart a run that is."""
        outdated_by: verification_responses.OutdatedBy | None = None
        if record.base != view.base.commit:
            outdated_by = "base"
        elif record.settings != view.settings:
            outdated_by = "settings"
        if not record.is_active:
            if outdated_by != record.outdated_by:
                record.outdated_by = outdated_by
                self._registry.announce(session)
        elif session.snapshot and session.snapshot.tree != record.tree:
            self._stop(session, record, "It was cancelled, because the work has changed.")
        elif session.archived_at and (record.state == "waiting" or not record.is_requested):
            self._stop(session, record, "It was cancelled, because the session was archived.")
        elif not view.base.commit:
            self._stop(session, record, _base_is_gone(view.base.branch))
        elif outdated_by or not (session.id in self._running or self._lacks_consent(session)):
            new = self._open(session, record.head, record.tree, view.base)
            new.is_requested, new.is_fresh = record.is_requested, record.is_fresh
            self._begin(session, new)

    def _lacks_consent(self, session: SessionRecord) -> bool:
        record, repo_path = session.verification, session.own_workspace.repo_path
        asks = record.asks if record and record.state == "waiting" else None
        return asks is not None and not self._repos.has_consent(repo_path, asks)

    async def _awaits_consent(self, session: SessionRecord) -> bool:
        return self._lacks_consent(session)

    async def _decide_consent(self, session: SessionRecord, choice: Choice) -> None:
        record = session.verification
        if record and record.asks and choice.yes:
            self._repos.consent(session.own_workspace.repo_path, record.asks)
            self._update(session, record, state="queued", summary=QUEUED)
        elif record:
            self._stop(session, record, "You did not agree to the repo's test command.")


def _is_due(session: SessionRecord, snapshot: Snapshot, view: BaseView) -> bool:
    """A base that moves does not make it due, or each landing would test all other work again."""
    last = session.verification
    is_undecided = session.attempt and not session.attempt.is_kept
    if not (view.config.auto_verify or is_undecided) or (last and last.is_active):
        return False
    return last is None or last.tree != snapshot.tree or last.settings != view.settings


def _base_is_gone(branch: str) -> str:
    return f"Its base branch {branch} is gone, so it cannot be tested. Bring that branch back."
