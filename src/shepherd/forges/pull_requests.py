"""Opens, updates and merges pull requests on request. `sync` does the automatic work."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from shepherd.domain import own_branch
from shepherd.domain import pulls as rules
from shepherd.domain.errors import NotFound, ShepherdError, StorageFailed, ToolFailed, WrongState
from shepherd.domain.forges import Comment, Pull
from shepherd.domain.pulls import PullRecord
from shepherd.domain.session import SessionRecord
from shepherd.domain.shipping_responses import LandMethod, PullRequest
from shepherd.domain.text import listing
from shepherd.forges import expected_checks
from shepherd.forges.feedback import Feedback, Item, PullStatus
from shepherd.forges.push import Pushes, place_of
from shepherd.forges.registry import Forges
from shepherd.forges.schemas import NewMerge, NewPullRequest
from shepherd.hosts.environments import Environments
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests.questions import Questions
from shepherd.sessions.work.snapshots import Work
from shepherd.store import forges as stored
from shepherd.store import messages
from shepherd.store.database import Database
from shepherd.system.clock import now_ms
from shepherd.verification.reports import Reports
from shepherd.workspaces.repos import Repos
from shepherd.workspaces.schemas import RepoConfig

TOPIC = "pull request"
# Checks and comments are capped because they are part of the session, which is stored and streamed
# often.
_SHOWN_CHECKS, _SHOWN_COMMENTS = 100, 30
_WORST_FIRST = ("failed", "pending", "passed")


@dataclass(eq=False)
class PullRequests:
    _db: Database
    _registry: SessionRegistry
    _work: Work
    _archive: Archive
    _send_backs: SendBacks
    _questions: Questions
    _repos: Repos
    _forges: Forges
    _environments: Environments
    _reports: Reports

    def __post_init__(self) -> None:
        self.pushes = Pushes(self._db, self._forges, self._repos, self._reports)
        self.feedback = Feedback(self._forges)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def of(self, session: SessionRecord) -> PullRequest:
        if session.pull_request is None:
            raise NotFound(f"{session.name} has no pull request. Open one with `shepherd pr open`.")
        return session.pull_request

    async def open(self, session: SessionRecord, new: NewPullRequest) -> None:
        """Push the work as it stands, and open a pull request unless one is open."""
        async with self.locked_record(session) as record:
            is_open = session.pull_request and session.pull_request["state"] == "open"
            if is_open and new.evidence and not new.body:
                raise WrongState(
                    "Its pull request is open already, and the evidence would replace that one's "
                    "text. Give a body as well, or leave the evidence out."
                )
            snapshot = await self._work.require_unchanged(session, new.head)
            own_branch.require_confirmed(session, snapshot, new.from_branch)
            push_request = rules.PushRequest(
                snapshot=snapshot,
                title=new.title,
                body=new.body,
                draft=new.draft,
                evidence=new.evidence,
                approved=True,
            )
            earlier, record.wanted = record.wanted, push_request
            try:
                await self.push_and_open(session, record, push_request)
            except ShepherdError:  # The user sees the error, and decides whether to retry.
                record.wanted = earlier
                raise

    async def refresh(self, session: SessionRecord) -> None:
        self.of(session)
        async with self.locked_record(session) as record:
            if record.number is not None:
                await self.poll(session, record)
                await self.finish_merged(session, record)

    async def send(self, session: SessionRecord) -> str:
        """Send the agent all feedback that it has not had yet, and return the message's id."""
        require_own_terminal(session)
        async with self.locked_record(session) as record:
            last = messages.find(self._db, session.id, record.last_message or "")
            if last and last.state in ("failed", "withdrawn"):
                record.sent -= record.last_sent
            if record.conflict and record.number is None:  # The conflict prevented opening it.
                items: dict[str, Item] = {record.conflict.key: record.conflict}
            else:
                status = await self._fetch_open(session, record)
                items = await self.feedback.new(session, record, status, from_anyone=True)
            if not items:
                raise WrongState(
                    f"#{record.number} has no failed check, comment or conflict that "
                    f"{session.name} has not been sent. Use `shepherd send` to say more."
                )
            return await self.send_feedback(session, record, items, rounds=0)

    async def merge(self, session: SessionRecord, new: NewMerge) -> None:
        async with self.locked_record(session) as record:
            status = await self._fetch_open(session, record)
            pushed = record.pushes[-1].commit
            if status.pull.head != pushed:
                raise WrongState(
                    f"Someone else has pushed to #{record.number}. Look at that, then accept it "
                    "with `shepherd pr open` and merge again."
                )
            unsure = [f"{c.name} ({c.state})" for c in status.checks if c.state != "passed"]
            if unsure and not new.anyway:
                raise WrongState(
                    f"Not every check has passed: {listing(unsure)}. Wait, or use "
                    "`shepherd pr send`, or merge with `--anyway`."
                )
            method = new.method or await self._default_method(session)
            try:
                await self._forges.at(place_of(record)).merge(status.pull.number, pushed, method)
            except ToolFailed as error:
                self.note_problem(session, record, str(error))
                raise
            record.problem = None
            self._show(session, state="merged", mergeable=None, note=None)
            with suppress(ToolFailed):  # The merge has succeeded, and polling retries this step.
                await self.finish_merged(session, record)

    @asynccontextmanager
    async def locked_record(self, session: SessionRecord) -> AsyncIterator[PullRecord]:
        """Lock and yield the session's record, then save it, even after a ShepherdError.

        Any other error counts as a crash: the next sync continues from the last saved step.
        """
        _ = session.own_workspace  # This refuses an external session.
        async with self._locks[session.id]:
            record = stored.pull(self._db, session.id)
            try:
                with self._environments.for_git(session.environment):
                    yield record
            except StorageFailed:
                raise
            except ShepherdError:
                await self.pushes.save(session, record)
                raise
            await self.pushes.save(session, record)

    async def push_and_open(
        self, session: SessionRecord, record: PullRecord, push_request: rules.PushRequest
    ) -> None:
        followed = record.number
        try:
            if record.opening and (found := await self.pushes.find(record)):
                self.follow(session, record, found)
            elif found := await self.pushes.adopt(session, record):
                self.follow(session, record, found)
                followed = found.number
            if record.number is not None:
                await self._leave_if_ended(session, record, push_request)
            note = session.branch_note_for(push_request.snapshot)
            if note and not push_request.approved:
                raise rules.NeedsApproval(
                    f"{note} What would be pushed may not be the agent's work."
                )
            await self.pushes.push(session, record, push_request)
            if record.number is None:
                self.follow(session, record, await self.pushes.open(session, record, push_request))
            elif followed:
                await self.pushes.reword(session, record, push_request)
        except (StorageFailed, rules.NothingToPush):
            raise
        except ShepherdError as error:
            if isinstance(error, rules.BranchConflict):
                record.conflict = error.conflict
            self.note_problem(session, record, str(error))
            raise
        record.wanted = record.held = record.problem = None
        record.answering = record.answering and self.is_busy(session)
        self.withdraw(session, record, "push", "archive")
        if self.of(session)["head"] != (head := record.pushes[-1].snapshot):
            self._show(session, head=head, checks=[], mergeable=None)
        await self.pushes.save(session, record)
        with suppress(ToolFailed):
            await self.poll(session, record)

    def follow(self, session: SessionRecord, record: PullRecord, pull: Pull) -> None:
        record.number, record.opening, record.pushed_at = pull.number, False, now_ms()
        kind = place_of(record).kind
        session.pull_request = {
            "forge": kind, "number": pull.number, "url": pull.url, "title": pull.title,
            "state": pull.state, "head": record.pushes[-1].snapshot, "mergeable": pull.mergeable,
            "checks": [], "reviews": [], "note": None, "updatedAt": now_ms(),
        }  # fmt: skip
        self._registry.announce(session)
        stored.save_pull(self._db, session.id, record)

    async def poll(self, session: SessionRecord, record: PullRecord) -> PullStatus:
        assert record.number is not None
        forge, last = self._forges.at(place_of(record)), record.pushes[-1]
        repo = Path(session.own_workspace.repo_path)
        try:
            pull = await forge.pull(record.number)
            if pull.state == "open" and pull.head == last.onto != last.commit:
                # The forge lags a push.
                pull = pull._replace(head=last.commit, mergeable=None, merge_state="unknown")
            checks = await forge.checks(pull) if pull.head else []
            checks = checks or await expected_checks.not_started(forge, repo, record, pull)
            comments = [*await forge.reviews(pull.number), *await forge.comments(pull.number)]
        except ToolFailed as error:
            self._show(session, note=str(error))
            raise
        comments.sort(key=lambda comment: comment.written_at)
        checks.sort(key=lambda check: (_WORST_FIRST.index(check.state), check.name))
        self._show(
            session,
            url=pull.url,
            title=pull.title,
            state=pull.state,
            mergeable=pull.mergeable,
            checks=[check.response() for check in checks[:_SHOWN_CHECKS]],
            reviews=[comment.response() for comment in _shown(comments)],
            note=record.problem if pull.state == "open" else None,
        )
        return PullStatus(pull, checks, comments)

    async def send_feedback(
        self, session: SessionRecord, record: PullRecord, items: dict[str, Item], rounds: int
    ) -> str:
        text = await self.feedback.message(record, list(items.values()))
        require_own_terminal(session)
        record.sent |= items.keys()
        record.answering, record.rounds = True, rounds
        self.withdraw(session, record, "rounds", *(("push",) if record.conflict else ()))
        # Only the user's own request starts the count of rounds again.
        message_id = self._send_backs.send(session, "pull request", text, requested=rounds == 0)
        record.last_message, record.last_sent = message_id, set(items)
        stored.save_pull(self._db, session.id, record)
        await self._db.committed()
        return message_id

    async def finish_merged(self, session: SessionRecord, record: PullRecord) -> None:
        """After a merge, archive the session, unless it has work that the merge lacks."""
        if self.of(session)["state"] != "merged" or record.wound_up:
            return
        newer = None
        try:
            merged = await self.pushes.merged_push(session, record)
        except ToolFailed as error:
            self._show(session, note=str(error))
            raise
        if not session.archived_at:
            try:
                tree = (await self._work.snapshot(session)).tree
                newer = None if merged and merged.tree == tree else "has work that the merge lacks"
            except ToolFailed:
                newer = "has a workspace that cannot be read"
            self._send_backs.close(session, "pull request")
            if self.is_busy(session):
                newer = "is still at work"
        record.answering, record.problem = False, None
        self._show(session, note=None, head=(merged or record.pushes[-1]).snapshot)
        self.withdraw(session, record, "push", "rounds")
        if newer:
            text = f"#{record.number} is merged, but {session.name} {newer}. Archiving keeps that."
            self.ask(session, record, "archive", "Archive it?", text, "Archive", "Keep it open")
        else:
            await self._archive.archive(session)
        record.wound_up = True

    def is_busy(self, session: SessionRecord) -> bool:
        queued = self._registry.queued_messages.get(session.id)
        return bool(queued) or session.state.status.kind in ("running", "blocked")

    def ask(
        self, session: SessionRecord, record: PullRecord, about: rules.Question, *words: str
    ) -> None:
        record.question = about
        self._questions.ask(session, TOPIC, *words)

    def withdraw(self, session: SessionRecord, record: PullRecord, *about: str) -> None:
        if record.question in about:
            record.question = None
            self._questions.withdraw(session, TOPIC)

    async def _leave_if_ended(
        self, session: SessionRecord, record: PullRecord, push_request: rules.PushRequest
    ) -> None:
        """Start a new pull request if this one is merged or closed, since it takes no pushes."""
        state = (await self.poll(session, record)).pull.state
        if state == "merged" and (merged := await self.pushes.merged_push(session, record)):
            if merged.tree == push_request.snapshot.tree:
                raise rules.NothingToPush(
                    f"#{record.number} is merged, and nothing has changed since."
                )
            record.merged_work = merged.snapshot
        if state == "closed" and not push_request.approved:
            raise rules.NothingToPush(f"#{record.number} was closed.")
        if state != "open":
            record.start_over()

    async def _fetch_open(self, session: SessionRecord, record: PullRecord) -> PullStatus:
        number = self.of(session)["number"]
        status = await self.poll(session, record) if record.number is not None else None
        if status and status.pull.state == "open":
            return status
        state = self.of(session)["state"]
        raise WrongState(f"#{number} is {state}. `shepherd pr open` opens another.")

    async def _default_method(self, session: SessionRecord) -> LandMethod:
        workspace = session.own_workspace
        base = await self._repos.base(workspace.repo_path, workspace.base_branch)
        return (await self._repos.policy(base, RepoConfig())).config.land_method or "squash"

    def note_problem(self, session: SessionRecord, record: PullRecord, problem: str) -> None:
        record.problem = problem
        if session.pull_request:
            self._show(session, note=problem)

    def _show(self, session: SessionRecord, **fields: object) -> None:
        before = self.of(session)
        if (after := {**before, **fields}) != before:
            session.pull_request = cast(PullRequest, after | {"updatedAt": now_ms()})
            self._registry.announce(session)


def _shown(comments: list[Comment]) -> list[Comment]:
    """Keep the latest comments, and each reviewer's last verdict however old it is."""
    verdicts = {c.author: c for c in comments if c.verdict != "commented"}
    kept = {*comments[-_SHOWN_COMMENTS:], *list(verdicts.values())[-_SHOWN_COMMENTS:]}
    return [comment for comment in comments if comment in kept]
