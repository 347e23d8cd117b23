"""Runs a command on a session's checkpoints, in scratch checkouts, to find where it broke."""

from dataclasses import dataclass
from functools import partial

from shepherd.bisection.search import Bounds, Mark, find_bounds
from shepherd.checkpoints.recorder import Checkpoints
from shepherd.domain.bisection_responses import Bisection, BisectionState
from shepherd.domain.checkpoints import Checkpoint
from shepherd.domain.errors import BadInput, NotFound, WrongState
from shepherd.domain.events import BisectionChanged, SessionRemoved
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, well_formed
from shepherd.domain.verification_responses import Run
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.slots import Priority
from shepherd.verification.runner import Job, Runner
from shepherd.workspaces.repo_config import CONFIG_FILE
from shepherd.workspaces.repos import Base, Repos

_SKIP_CODE = 125  # As for `git bisect run`.


@dataclass(eq=False)
class Bisections:
    """A session has one bisection at a time. Its result is kept only until the server stops."""

    _events: EventBus
    _background: Background
    _work: Work
    _repos: Repos
    _checkpoints: Checkpoints
    _runner: Runner
    _tokens: TokenGuard

    def __post_init__(self) -> None:
        self._running = self._background.runner("bisections")
        self._latest: dict[str, Bisection] = {}
        self._events.on(SessionRemoved, lambda event: self._forget(event.session.id))

    def latest(self, session: SessionRecord) -> Bisection:
        if found := self._latest.get(session.id):
            return found
        raise NotFound(
            f"{session.name} has had no bisection since the server started. Run `shepherd bisect`."
        )

    async def start(self, session: SessionRecord, command: str) -> Bisection:
        """Start a bisection, in place of any that is running."""
        if not (command := well_formed(command).strip()):
            raise BadInput("There is no command. Give one that fails now and used to pass.")
        self._tokens.check(command)
        history = await self._checkpoints.history(session)
        line = history.line_of_files(session.turn_began_with)
        if len(line) < 2:
            raise WrongState(f"{session.name} has not ended a turn yet. Wait until it has.")
        job = await self._job(session, command)
        self._forget(session.id)
        self._latest[session.id] = shown = Bisection(
            sessionId=session.id,
            command=command,
            state="running",
            summary="It waits for other test runs to end.",
            firstBad=None,
            lastGood=None,
            runs=[],
        )
        self._running.start(session.id, partial(self._run, job, line, shown))
        self._events.publish(BisectionChanged({**shown, "runs": []}))
        return shown

    def cancel(self, session: SessionRecord) -> Bisection:
        self._running.cancel(session.id)
        self._update(self.latest(session), "cancelled", "It was cancelled.")
        return self.latest(session)

    def _forget(self, session_id: str) -> None:
        self._running.cancel(session_id)
        if replaced := self._latest.pop(session_id, None):
            replaced["state"] = "cancelled"

    async def _job(self, session: SessionRecord, command: str) -> Job:
        workspace = session.own_workspace
        tip = (await self._work.standing(session, workspace.base_commit)).tip
        base = Base(repo_of(session), workspace.base_branch, tip)
        rules = await self._repos.landing_rules(base, session)
        setup = rules.asks.setup if rules.asks else None
        is_known = setup in (None, session.done_setup)
        if not (is_known or self._repos.has_consent(workspace.repo_path, RepoAsks(setup=setup))):
            raise WrongState(
                f"You have not agreed to the `setup` that {CONFIG_FILE} has now. Run "
                "`shepherd init` in the repo to read it and agree."
            )
        return Job(session, base, rules._replace(test=command), Priority.REQUESTED)

    async def _run(self, job: Job, line: list[Checkpoint], shown: Bisection) -> None:
        runs: dict[str, Run] = {}  # By tree, since many turns change no file.

        async def mark(step: int, *, again: bool = False) -> Mark:
            checkpoint = line[step]
            if (snapshot := checkpoint.snapshot) is None or snapshot.blocker:
                return "skip"
            if again or snapshot.tree not in runs:
                self._update(shown, "running", f"Trying {checkpoint.label}.")
                run = runs[snapshot.tree] = await self._runner.test(
                    job, snapshot.commit, fresh=True
                )
                shown["runs"].append(
                    {**run, "checkpoint": checkpoint.id, "label": checkpoint.label}
                )
            return _mark_of(runs[snapshot.tree])

        try:
            good, bad = bounds = await find_bounds(len(line), mark)
            if good is None or bad is None:
                self._update(shown, "not-found", _why_not_found(line, bounds))
            elif await mark(bad, again=True) != "bad":
                flaky = (
                    f"The command is flaky: at {line[bad].label}, it failed only once in two runs."
                )
                self._update(shown, "error", flaky)
            else:
                shown["firstBad"], shown["lastGood"] = line[bad].id, line[good].id
                self._update(shown, "found", _about_culprit(line[good], line[good + 1], line[bad]))
        except Exception as error:
            log_if_bug(error, f"bisect session {job.session.id}")
            self._update(shown, "error", well_formed(str(error)))

    def _update(self, shown: Bisection, state: BisectionState, summary: str) -> None:
        if shown["state"] == "running":
            shown["state"], shown["summary"] = state, summary
            self._events.publish(BisectionChanged({**shown, "runs": list(shown["runs"])}))


def _mark_of(run: Run) -> Mark:
    if run["outcome"] == "setup-failed" or run["exitCode"] == _SKIP_CODE:
        return "skip"
    return "good" if run["outcome"] == "passed" else "bad"


def _why_not_found(line: list[Checkpoint], bounds: Bounds) -> str:
    if bounds.good is not None:
        return (
            f"The command passes at {line[bounds.good].label}, the last checkpoint that can be "
            "tested. If it fails in the workspace, the cause is a later edit or an ignored file."
        )
    if bounds.bad is None:
        return "No checkpoint can be tested: each is missing, is skipped, or fails its `setup`."
    return "The command never passes, so no turn has made it fail. Look at its output."


def _about_culprit(good: Checkpoint, following: Checkpoint, bad: Checkpoint) -> str:
    found = f"The command passes at {good.label} and fails at {bad.label}."
    if bad.changes and not bad.changes["files"]:
        return f"{found} That turn changed no file, so the cause is an edit from just before it."
    if following is not bad or bad.turn > good.turn + 1:
        return f"{found} The turns between them cannot be tested, so any of them may be the cause."
    return f'{found} That turn began with "{one_line(bad.prompt, 120)}".' if bad.prompt else found
