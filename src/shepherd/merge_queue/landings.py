"""Requests, cancels and retries landings. `worker` merges and tests them."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from shepherd.domain import own_branch, shipping_responses
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, WrongState
from shepherd.domain.events import LandingChanged, SendBackEnded, SessionArchived, StateLoaded
from shepherd.domain.landings import BatchMove, Landing, hook_advice
from shepherd.domain.send_backs import MAX_ROUNDS, explain
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.text import fenced, listing, without_mentions
from shepherd.git import git, hooks, landed_commits, merging
from shepherd.hosts.environments import Environments
from shepherd.merge_queue import landing_commits, previews, targets
from shepherd.merge_queue.schemas import NewBatch, NewLanding
from shepherd.merge_queue.undone_landings import UndoneLandings
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.work.merge_advice import MergeAdvice
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.store import landings
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base, Repos

TOPIC, CONSENT_TOPIC, WAITING_TOPIC = "landing", "test command", "waiting landing"
_SENT_OUTPUT_CHARS = 8_000


class NothingToLand(WrongState):
    pass


class _Plan(NamedTuple):
    """A request for a landing that has passed its checks."""

    session: SessionRecord
    new: NewLanding
    snapshot: Snapshot
    from_branch: str | None
    target: Workspace  # The session's, with the base that it will land on.
    method: shipping_responses.LandMethod
    replaced: Landing | None


@dataclass(eq=False)
class Landings:
    _db: Database
    _events: EventBus
    _registry: SessionRegistry
    _work: Work
    _repos: Repos
    _send_backs: SendBacks
    _questions: Questions
    _merge_advice: MergeAdvice
    _environments: Environments

    def __post_init__(self) -> None:
        self.all: dict[str, Landing] = {}
        self._latest: dict[str, Landing] = {}
        self._deciding: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.reload()
        self._db.after_rollback.append(self.reload)
        self.undone = UndoneLandings(
            self._db, self._registry, lambda: self.all.values(), self.update
        )
        self._questions.register(TOPIC, self._decide, self._has_not_landed, outlasts_archive=True)
        self._questions.register(
            WAITING_TOPIC, self._decide_on_waiting, self._is_waiting, outlasts_archive=True
        )
        self._events.on_before_commit(SendBackEnded, self._send_back_ended)
        self._events.on(SessionArchived, self._archived)
        self._events.on(StateLoaded, self._resume)

    def get(self, landing_id: str) -> Landing:
        if landing := self.all.get(landing_id):
            return landing
        raise NotFound("landing not found", "List the landings with `shepherd landings`.")

    def latest(self, session: SessionRecord) -> Landing | None:
        return self._latest.get(session.id)

    def with_output(self, landing: Landing) -> shipping_responses.WholeLanding:
        output = landings.output_of(self._db, landing.id)
        return {**landing.response(), "output": output, "message": landing.commit_message}

    def _resume(self, _: StateLoaded) -> None:
        """Migrate the landings that an earlier version of Shepherd left open."""
        for session in self._registry.sessions.values():
            if (landing := self.latest(session)) is None:
                continue
            if landing.told_in and "landing" not in session.send_backs:
                # That version did not record whether the agent has had another prompt since.
                self._stop_waiting(landing, "Shepherd was upgraded, so it is not tried again.")
                self._ask(session, landing)
            elif not self._questions.is_open(session, WAITING_TOPIC):
                self._ask_if_waiting(landing)

    async def preview(
        self, session: SessionRecord, new: NewLanding
    ) -> shipping_responses.LandingPreview:
        """Describe the landing that `request` would queue."""
        snapshot = await self._work.require_unchanged(session, new.head)
        with self._environments.for_git(session.environment):
            merge, rules = await self._prepare(session, snapshot, new.onto)
            preview = await previews.preview(session, snapshot, merge, rules, new)
        preview["warnings"] += previews.about_evidence(session, self._registry.listed())
        return preview

    async def _prepare(
        self, session: SessionRecord, snapshot: Snapshot, onto: str | None
    ) -> tuple[landing_commits.Merge, LandingRules]:
        """Merge the work with its target, and read the rules there. Raises NothingToLand."""
        current = session.own_workspace
        await self.undone.check((current.repo_path, current.base_branch))
        workspace, tip = await targets.resolve(session, snapshot, onto)
        repo, branch = Path(workspace.repo_path), workspace.base_branch
        merge = await landing_commits.merge(
            workspace.seen_from(session.other_branch), snapshot.commit, tip
        )
        adds_nothing = merge.result.clean and merge.result.tree == await git.tree_of(repo, tip)
        if adds_nothing and not snapshot.blocker:
            why = f"There is nothing to land: {branch} already has all the work of {session.name}."
            raise NothingToLand(why if snapshot.complete else f"{why} {previews.NESTED_REPOS}")
        return merge, await self._repos.landing_rules(Base(repo, branch, tip), session)

    async def request(
        self, session: SessionRecord, new: NewLanding, *, automatic: bool = False
    ) -> Landing:
        """Queue the session's work. Asking for the same again returns the same landing."""
        async with self.deciding_on([session.id]):
            landing = self._queue(await self._plan(session, new), automatic=automatic)
            await self._db.committed()
        return landing

    async def request_batch(self, new: NewBatch) -> list[Landing]:
        """Queue the work of several sessions to be tested together, or refuse it all."""
        if stray := new.heads.keys() - set(new.session_ids):
            raise BadInput(f"`heads` names {listing(sorted(stray))}, which `sessionIds` does not.")
        sessions = [self._registry.get(key) for key in dict.fromkeys(new.session_ids)]
        plans = []
        async with self.deciding_on(new.session_ids):
            for session in sessions:
                try:
                    plans.append(await self._plan(session, new.for_session(session.id)))
                except WrongState as error:
                    raise WrongState(
                        f"Nothing was queued, because of {session.name}. {error}"
                    ) from None
            batch = str(uuid.uuid4())  # No await from here on, so the worker sees them all at once.
            queued = [self._queue(plan, automatic=False) for plan in plans]
            for landing in queued:
                self.update(landing, batch=batch)
            await self._db.committed()
        return queued

    @asynccontextmanager
    async def deciding_on(self, session_ids: Iterable[str]) -> AsyncIterator[None]:
        """Hold this while the sessions' landings are replaced, cancelled, or move their branch."""
        async with AsyncExitStack() as stack:
            for session_id in sorted(set(session_ids)):  # A fixed order rules out a deadlock.
                await stack.enter_async_context(self._deciding[session_id])
            yield

    async def _plan(self, session: SessionRecord, new: NewLanding) -> _Plan | Landing:
        """Check a request without changing anything. For a repeat, return the active landing."""
        repo = Path(session.own_workspace.repo_path)
        snapshot = await self._work.require_unchanged(session, new.head)
        last = self.latest(session)
        own_branch.require_confirmed(session, snapshot, new.from_branch)
        from_branch = session.other_branch
        is_repeat = last and last.is_active and _has_same_options(new, last)
        if last and is_repeat and await git.tree_of(repo, last.head) == snapshot.tree:
            return last
        merge, rules = await self._prepare(session, snapshot, new.onto)
        replaced = last if last and not await _is_already_merged(last) else None
        method = new.method or rules.method
        return _Plan(session, new, snapshot, from_branch, merge.workspace, method, replaced)

    def _queue(self, plan: _Plan | Landing, *, automatic: bool) -> Landing:
        if isinstance(plan, Landing):
            if not automatic and plan.is_active and plan.is_unseen:
                self.update(plan, confirmed_at=now_ms() + 1)
            return plan
        session, new, snapshot, from_branch, target, method, replaced = plan
        last, workspace = self.latest(session), session.own_workspace
        if replaced:
            self._give_up(replaced, "A newer landing has taken its place.")
        self._questions.withdraw(session, TOPIC)
        if target.base_branch != workspace.base_branch:
            workspace.base_branch, workspace.forked_at = target.base_branch, target.forked_at
            self._registry.announce(session)
        # Keep the round count, or a reviewer and a failing test could send the work back forever.
        is_retry = last and not last.has_landed_once and session.user_prompt_at < last.created_at
        landing = Landing(
            id=str(uuid.uuid4()),
            session_id=session.id,
            repo_path=workspace.repo_path,
            base_branch=target.base_branch,
            head=snapshot.commit,
            method=method,
            message=new.message,
            verify=new.verify,
            may_go_back=new.send_back,
            round=last.round if last and automatic and is_retry else 0,
            from_branch=from_branch,
            needs_approval=automatic or _is_approved(session, snapshot),
            confirmed_at=0 if automatic else now_ms() + 1,  # Later than the checks in `_plan`.
            created_at=now_ms(),
            updated_at=now_ms(),
        )
        self.all[landing.id] = self._latest[session.id] = landing
        self.update(landing)
        return landing

    def try_again(self, session: SessionRecord, snapshot: Snapshot) -> None:
        """Queue a landing again, with the fix that the agent made after it was sent back."""
        landing = self.latest(session)
        self._send_backs.close(session, "landing")
        if not (landing and landing.told_in):
            return
        note = session.branch_note_for(snapshot)
        if note and (landing.from_branch is None or session.other_branch != landing.from_branch):
            self._stop_waiting(landing, f"{note} So it is not tried again.")
            self.update(landing, head=snapshot.commit)
            self._ask(session, landing)
            return
        landing.onto = landing.commit = landing.told_in = landing.note = None
        landing.from_branch = session.other_branch
        self.update(landing, state="queued", head=snapshot.commit, passed=False, files=[])

    async def cancel(self, landing: Landing) -> None:
        async with self.deciding_on([landing.session_id]):
            if not (landing.is_active or landing.told_in):
                raise WrongState(
                    f"That landing has ended as {landing.state}. Nothing is to cancel."
                )
            if await _is_already_merged(landing):
                raise WrongState(
                    f"It is on {landing.base_branch} already, so it is too late to cancel. "
                    f"Undo it with `git revert {landing.commit}`."
                )
            self._give_up(landing, "It was cancelled.")
            await self._db.committed()

    def update(self, landing: Landing, **fields: object) -> None:
        has_just_landed = landing.is_active and fields.get("state") == "landed"
        for name, value in fields.items():
            setattr(landing, name, value)
        landing.updated_at = now_ms()
        if has_just_landed:
            landing.landed_at = landing.updated_at
        landings.save(self._db, landing)
        self._events.publish(LandingChanged(landing.response()))
        self._ask_if_waiting(landing)

    def advance(self, landing: Landing, **fields: object) -> None:
        """Like `update`, unless the landing has been cancelled in the meantime."""
        if landing.is_active:
            self.update(landing, **fields)

    def begin_attempt(self, landing: Landing, note: str | None) -> None:
        if landing.is_active:
            self._questions.withdraw(self._registry.sessions[landing.session_id], CONSENT_TOPIC)
            landing.commit_message = landing.remarks = landing.refused_by = None
            landing.commit = landing.batch_move = landing.asks = None
            self.update(landing, state="testing", note=note, files=[], passed=False)
            self.set_output(landing, "")

    def mark_passed(
        self,
        landing: Landing,
        onto: str,
        commit: str,
        message: str,
        remarks: list[str],
        batch_move: BatchMove | None = None,
    ) -> None:
        snapshot = self._registry.sessions[landing.session_id].snapshot
        if snapshot and not snapshot.complete:
            remarks = [*remarks, "The files of nested git repos and submodules were left out."]
        landing.commit_message, landing.remarks = message, " ".join(remarks) or None
        self.advance(
            landing, onto=onto, commit=commit, batch_move=batch_move, note=None, passed=True
        )

    def set_output(self, landing: Landing, output: str) -> None:
        landings.set_output(self._db, landing.id, output)

    async def send_back_or_ask(
        self, landing: Landing, state: shipping_responses.LandingState, why: str, files: list[str]
    ) -> None:
        """Handle a failure that the agent could fix: send it back if safe, or ask the user."""
        session = self._registry.sessions[landing.session_id]

        def has_moved_on() -> bool:
            """Say whether the user has sent a new prompt, whose work a retry would land too."""
            asked_at = max(landing.created_at, landing.sent_back_at)
            return session.user_prompt_at > asked_at and not session.auto_land

        may_go_back = landing.may_go_back and landing.round < MAX_ROUNDS
        may_go_back = may_go_back and session.takes_automatic_messages
        goes_back = may_go_back and not session.state.ended and not has_moved_on()
        words = await self._send_back_text(session, landing, why) if goes_back else None
        if not landing.is_active:
            return
        if words and not session.archived_at and not has_moved_on():
            self._send_back(
                session, landing, words, requested=False, state=state, note=why, files=files
            )
            return
        if may_go_back and has_moved_on():
            why = f"{why} {explain('new prompt', 'it was not sent back')}"
        self.update(landing, state=state, note=why, files=files)
        self._ask(session, landing)

    def fail(self, landing: Landing, why: str, **fields: object) -> None:
        """Fail the landing for a reason that only the user can fix."""
        if landing.is_active:
            self.update(landing, state="failed", note=why, users_to_mend=True, **fields)
            self._ask(self._registry.sessions[landing.session_id], landing)

    async def why_needs_confirmation(self, landing: Landing, tip: str, tree: str) -> str | None:
        """Return a warning if landing ``tree`` on ``tip`` may not be what the user wants."""
        warning = await self._why_repeats_undone_work(landing, tip, tree)
        return warning or await self._why_drops_landed_work(landing)

    async def _why_repeats_undone_work(self, landing: Landing, tip: str, tree: str) -> str | None:
        """Return a warning if landing ``tree`` may bring back work that the user has undone."""
        undone = await self.undone.brought_back_by(landing, tip, tree)
        if undone is None:
            return None
        owner = self._registry.sessions.get(undone.session_id)
        return (
            f"It may bring back work of {owner.name if owner else 'another session'} that "
            f"had landed on {landing.base_branch} and was undone there."
        )

    async def _why_drops_landed_work(self, landing: Landing) -> str | None:
        """Return a warning if work that the user has not seen would take out an earlier landing.

        Landed changes stay uncommitted in the workspace, so a plain `git stash` removes them.
        """
        own = [each for each in self.all.values() if each.session_id == landing.session_id]
        last = next((each for each in reversed(own) if each.state == "landed"), None)
        if not (last and landing.is_unseen and last.from_branch == landing.from_branch):
            return None
        files = await landed_commits.dropped_files(Path(landing.repo_path), last.head, landing.head)
        if not files:
            return None
        return (
            f"It would take out changes to {listing(files)} that this session has landed. "
            "The agent may have stashed or reset them, since they were not committed in its "
            "workspace."
        )

    async def is_landed(self, session: SessionRecord) -> bool:
        """Like `Work.is_landed`, but first check whether the session's landings were undone."""
        workspace = session.own_workspace
        await self.undone.check((workspace.repo_path, workspace.base_branch), all_of=session)
        return await self._work.is_landed(session)

    def reload(self) -> None:
        stored = {landing.id: landing for landing in landings.load_all(self._db)}
        for key in self.all.keys() - stored.keys():
            self.all[key].state = "failed"  # This makes the worker drop the landing.
        for key in stored.keys() & self.all.keys():  # Update in place: the worker holds these.
            for field, value in msgspec.structs.asdict(stored[key]).items():
                setattr(self.all[key], field, value)
        self.all = {key: self.all.get(key, landing) for key, landing in stored.items()}
        self._latest = {landing.session_id: landing for landing in self.all.values()}

    async def _send_back_text(self, session: SessionRecord, landing: Landing, why: str) -> str:
        try:
            advice = await self._merge_advice.advice(session)
        except ShepherdError:  # For example, the session's node is unreachable.
            advice = ""
        whole = landings.output_of(self._db, landing.id)
        output = whole[-_SENT_OUTPUT_CHARS:].strip()
        parts = [f"Your work did not land on {landing.base_branch}. {why}"]
        parts += [f"The output ends with:\n{fenced(output)}"] if output else []
        if len(whole) > _SENT_OUTPUT_CHARS:
            parts.append("The failure may come earlier, so run the command yourself to see it all.")
        if landing.refused_by in hooks.MESSAGE_HOOKS:
            parts.append(
                "The message is built from your commits. Commit all of your work, and give each "
                "commit a message that the hook accepts."
            )
        parts.append(f"{advice} Fix this, then end your turn, and it is tried again.".strip())
        return without_mentions("\n\n".join(parts))

    def _send_back(
        self,
        session: SessionRecord,
        landing: Landing,
        words: str,
        *,
        requested: bool,
        **fields: object,
    ) -> None:
        """Publish the failure and the send-back as one change, so that no client sees half."""
        message_id = self._send_backs.send(session, "landing", words, requested=requested)
        landing.sent_back_at = now_ms()
        self.update(landing, round=landing.round + 1, told_in=message_id, **fields)

    def _ask(self, session: SessionRecord, landing: Landing) -> None:
        tries = f" after {landing.round} rounds with its agent" if landing.round > 1 else ""
        output = landings.output_of(self._db, landing.id)[-2_000:].strip()
        title = f"It did not land on {landing.base_branch}{tries}"
        advice = f" {hook_advice(landing.refused_by, session.name)}" if landing.refused_by else ""
        text = f"{landing.note}{advice}\n\n{output}".strip()
        yes = "Send it back to the agent"
        if landing.repeats_undone or landing.lacks_proof:
            yes = "Land it anyway"
        elif landing.users_to_mend or session.archived_at:
            yes = "Try again"
        self._questions.ask(session, TOPIC, title, text, yes, "Leave it")

    async def _has_not_landed(self, session: SessionRecord) -> bool:
        """Say whether the failure of the last landing still stands."""
        landing = self.latest(session)
        if not landing or landing.state not in ("conflict", "failed") or landing.told_in:
            return False
        if not await self._work.is_unlanded(session, landing.head):
            return False
        if landing.state == "conflict" and not session.branch_note:
            tip, fork, _ = await self._work.standing(session, landing.head)
            return not (await merging.onto(repo_of(session), tip, landing.head, fork)).clean
        return True

    async def _decide(self, session: SessionRecord, choice: Choice) -> None:
        landing = self.latest(session)
        if not (choice.yes and landing) or landing.is_active:
            return
        if landing.users_to_mend or session.archived_at:
            if landing.repeats_undone or landing.lacks_proof:
                landing.confirmed_at = now_ms()
                landing.repeats_undone = landing.lacks_proof = False
            self.update(landing, state="queued", note=None, users_to_mend=False, refused_by=None)
        else:
            words = await self._send_back_text(session, landing, landing.note or "")
            require_own_terminal(session)  # It may have been archived meanwhile.
            if self.latest(session) is landing:
                self._send_back(session, landing, words, requested=True)

    def _ask_if_waiting(self, landing: Landing) -> None:
        """Open a question for the user if their checkout is blocking the landing."""
        if _waits_for_checkout(landing):
            session = self._registry.sessions[landing.session_id]
            title, text = f"It waits to land on {landing.base_branch}", landing.note or ""
            self._questions.ask(
                session, WAITING_TOPIC, title, text, "Check again", "Cancel the landing"
            )

    async def _is_waiting(self, session: SessionRecord) -> bool:
        landing = self.latest(session)
        return landing is not None and _waits_for_checkout(landing)

    async def _decide_on_waiting(self, session: SessionRecord, choice: Choice) -> None:
        if landing := self.latest(session):
            if not choice.yes:
                await self.cancel(landing)
            elif landing.state == "waiting":
                self.update(landing, state="queued", note=None, files=[])

    def _give_up(self, landing: Landing, why: str) -> None:
        session = self._registry.sessions[landing.session_id]
        if landing.is_active:
            self.update(landing, state="failed", note=why, files=[])
            for topic in (CONSENT_TOPIC, WAITING_TOPIC):
                self._questions.withdraw(session, topic)
        elif landing.told_in:
            self._send_backs.close(session, "landing")
            self._stop_waiting(landing, why)

    def _stop_waiting(self, landing: Landing, why: str) -> None:
        self.update(landing, note=f"{landing.note} {why}", told_in=None)

    def _send_back_ended(self, event: SendBackEnded) -> None:
        session, ending = event.session, event.ending
        if event.sender == "landing" and (landing := self.latest(session)) and landing.told_in:
            self._stop_waiting(landing, explain(ending, "it is not tried again"))
            if ending in ("undelivered", "stopped"):  # The user may not have noticed these.
                self._ask(session, landing)

    def _archived(self, event: SessionArchived) -> None:
        """Archiving closes all requests, but the landing stays in the queue."""
        if landing := self.latest(event.session):
            self._ask_if_waiting(landing)


def _has_same_options(new: NewLanding, landing: Landing) -> bool:
    return (
        new.method in (None, landing.method)
        and new.message in (None, landing.message)
        and new.onto in (None, landing.base_branch)
        and (new.verify or not landing.verify)
    )


def _waits_for_checkout(landing: Landing) -> bool:
    return landing.state == "waiting" and landing.asks is None


def _is_approved(session: SessionRecord, snapshot: Snapshot) -> bool:
    review = session.review if session.auto_review else None
    return bool(review and review.state == "approved" and review.tree == snapshot.tree)


async def _is_already_merged(landing: Landing) -> bool:
    """Say whether the landing is already pushed or merged, though a crash left that unrecorded."""
    if not (landing.is_active and landing.passed and landing.commit):
        return False
    repo, ref = Path(landing.repo_path), f"refs/heads/{landing.base_branch}"
    return landing.pushed or await git.is_ancestor(repo, landing.commit, ref)
