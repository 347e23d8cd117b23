"""Keeps testing each base's finished work together, and shows which sessions break each other."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from shepherd.domain import events
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import counted, well_formed
from shepherd.domain.verification_responses import TrialMerge, TrialState
from shepherd.review.collisions import Collisions, FailingSet
from shepherd.sessions.registry import SessionRegistry
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms
from shepherd.verification.bases import Bases, BaseView, Branch
from shepherd.verification.runner import Runner
from shepherd.verification.trial import Trial
from shepherd.workspaces.repos import Repos

_MAX_SESSIONS = 50

_Work = frozenset[tuple[str, str]]  # The id of each session, with the tree of its snapshot.


@dataclass(eq=False)
class _Status:
    conditions: object  # All that the result depends on, apart from the work.
    work: _Work
    shown: TrialMerge
    # The failing run of each set. Those of the trial before stay until this one has ended.
    findings: dict[_Work, str] = field(default_factory=dict)


@dataclass(eq=False)
class TrialMerges:
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _repos: Repos
    _bases: Bases
    _runner: Runner
    _collisions: Collisions

    def __post_init__(self) -> None:
        self.listed: list[TrialMerge] = []
        self._statuses: dict[Branch, _Status] = {}
        self._landings: dict[str, Branch] = {}  # Those that are about to move their branch.
        self._running = self._background.runner("trial merges")
        self._events.on(events.LandingChanged, self._landing_changed)
        self._events.on(events.StateLoaded, lambda _: self._landings.clear())
        self._bases.add_step(self._reconcile)

    def _landing_changed(self, event: events.LandingChanged) -> None:
        landing = event.data
        self._landings.pop(landing["id"], None)
        if landing["state"] in ("queued", "testing"):
            self._landings[landing["id"]] = Path(landing["repoPath"]), landing["baseBranch"]

    async def _reconcile(self, views: list[BaseView]) -> None:
        wanted = {
            (view.base.repo, view.base.branch): (view, sessions)
            for view in views
            if view.config.trial_merges and view.base.commit
            if len(sessions := _candidates(view)) > 1
        }
        for key in self._statuses.keys() - wanted.keys():
            self._running.cancel(key)
            del self._statuses[key]
        for key, (view, sessions) in wanted.items():
            self._follow(key, view, sessions)
        self._publish()

    def _follow(self, key: Branch, view: BaseView, sessions: list[SessionRecord]) -> None:
        work = frozenset((s.id, s.snapshot.tree) for s in sessions if s.snapshot)
        conditions = view.base.commit, view.settings, self._repos.consents_given
        last = self._statuses.get(key)
        is_same = last is not None and last.conditions == conditions
        # A trial is not cancelled for work that has joined since, or a busy fleet would end none.
        is_under_way = last and last.work <= work and key in self._running
        has_ended = last and last.work == work and last.shown["state"] != "running"
        if is_same and (is_under_way or has_ended):
            return
        self._running.cancel(key)
        shown: TrialMerge = {
            "repoPath": str(key[0]),
            "baseBranch": key[1],
            "state": "running",
            "summary": f"Testing the work of {counted(len(sessions), 'session')} together.",
            "sessionIds": [session.id for session in sessions],
            "failAlone": [],
            "runId": None,
            "updatedAt": last.shown["updatedAt"] if last and is_same else now_ms(),
        }
        kept = {part: run for part, run in last.findings.items() if part <= work} if last else {}
        self._statuses[key] = status = _Status(conditions, work, shown, kept)
        if key not in self._landings.values():  # The result would be outdated before it came.
            heads = [(s, s.snapshot.commit) for s in sessions if s.snapshot]
            self._running.start(key, partial(self._run, status, view, heads))

    async def _run(
        self, status: _Status, view: BaseView, heads: list[tuple[SessionRecord, str]]
    ) -> None:
        found: dict[_Work, str] = {}

        def on_found(ids: frozenset[str], run_id: str) -> None:
            found[frozenset(each for each in status.work if each[0] in ids)] = run_id
            status.findings |= found
            self._publish()

        trial = Trial(self._runner, self._repos, view.base, heads, on_found)
        state: TrialState
        try:
            state, summary = await trial.run()
        except Exception as error:
            log_if_bug(error, f"try the work on {view.base.branch} together")
            state, summary = "error", well_formed(str(error))
        status.findings = found
        status.shown = {
            **status.shown,
            "state": state,
            "summary": summary,
            "sessionIds": list(trial.members) or status.shown["sessionIds"],
            "failAlone": [key for part in found if len(part) == 1 for key, _ in part],
            "runId": trial.run_of_all["id"] if trial.run_of_all else None,
            "updatedAt": now_ms(),
        }
        self._publish()

    def _publish(self) -> None:
        findings = {
            tuple(sorted(key for key, _ in part)): run_id
            for status in self._statuses.values()
            for part, run_id in status.findings.items()
            if len(part) > 1
        }
        self._collisions.set_failing_sets(
            [FailingSet(ids, run_id) for ids, run_id in sorted(findings.items())]
        )
        for session in self._registry.sessions.values():
            others = {key for ids in findings if session.id in ids for key in ids} - {session.id}
            if sorted(others) != session.fails_with:
                session.fails_with = sorted(others)
                self._registry.announce(session)
        if (listed := [status.shown for status in self._statuses.values()]) != self.listed:
            self.listed = listed
            self._events.publish(events.TrialMergesChanged(listed))


def _candidates(view: BaseView) -> list[SessionRecord]:
    """Attempts at one task never land together, so only the first of them takes part."""
    chosen: dict[str, SessionRecord] = {}
    for session in view.finished:
        if not session.branch_note:
            chosen.setdefault(session.attempt.group if session.attempt else session.id, session)
    return list(chosen.values())[:_MAX_SESSIONS]
