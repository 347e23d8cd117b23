"""Landings as users and agents meet them. `merge_queue` carries them out."""

import asyncio
import uuid
from collections import defaultdict
from pathlib import Path

import msgspec

from shepherd.domain import shapes, shipping_shapes
from shepherd.domain.errors import NotFound, ShepherdError, WrongState
from shepherd.domain.landings import MAX_ROUNDS, Landing
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import fenced, without_mentions
from shepherd.services import bodies
from shepherd.services.catching_up import CatchingUp
from shepherd.services.outbox import Outbox
from shepherd.services.questions import Questions
from shepherd.services.repos import Base, Repos
from shepherd.services.supervisor import Supervisor, require_own_terminal
from shepherd.services.work import Work, workspace_of
from shepherd.store import landings
from shepherd.tools import git
from shepherd.tools.clock import now_ms

TOPIC, CONSENT_TOPIC = "landing", "test command"
_TOLD_CHARS = 8_000


class NothingToLand(WrongState):
    pass


class Landings:
    def __init__(
        self,
        supervisor: Supervisor,
        work: Work,
        repos: Repos,
        outbox: Outbox,
        questions: Questions,
        catching_up: CatchingUp,
    ) -> None:
        self._supervisor, self._db, self._work, self._repos = supervisor, supervisor.db, work, repos
        self._outbox, self._questions, self._catching_up = outbox, questions, catching_up
        self.all: dict[str, Landing] = {}
        self._latest: dict[str, Landing] = {}
        # Held while a session's landing is replaced, cancelled, or moves its branch.
        self.deciding: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.reload()
        self._db.after_rollback.append(self.reload)
        questions.on_answer[TOPIC] = self._decide
        supervisor.stream.listen("session:message", self._message_changed)
        supervisor.stream.listen("session:archived", self._archived)

    def get(self, landing_id: str) -> Landing:
        if landing := self.all.get(landing_id):
            return landing
        raise NotFound("landing not found", "List the landings with `shepherd landings`.")

    def latest(self, session: SessionRecord) -> Landing | None:
        return self._latest.get(session.id)

    def with_output(self, landing: Landing) -> shipping_shapes.WholeLanding:
        return {**landing.shape(), "output": landings.output_of(self._db, landing.id)}

    async def request(self, session: SessionRecord, new: bodies.NewLanding) -> Landing:
        """Queue the session's work. Asking again for the same files returns the same landing."""
        workspace = workspace_of(session)
        repo, branch = Path(workspace.repo_path), workspace.base_branch
        async with self.deciding[session.id]:
            snapshot, last = await self._work.as_seen(session, new.head), self.latest(session)
            if last and last.under_way and await git.tree_of(repo, last.head) == snapshot.tree:
                return last
            tip = await git.commit_of(repo, f"refs/heads/{branch}")
            if tip is None:
                raise WrongState(
                    f"{repo} has no branch {branch} to land on. Make one with that name, or merge "
                    f"the snapshot {snapshot.commit} yourself."
                )
            if not await self._work.adds_something(session, snapshot):
                raise NothingToLand(f"{branch} already has all the work of {session.name}.")
            rules = await self._repos.landing_rules(Base(repo, branch, tip), session)
            if last and not await _is_past_recall(last):
                self._give_up(last, "A newer landing has taken its place.")
            self._questions.withdraw(session, TOPIC)
            landing = Landing(
                id=str(uuid.uuid4()),
                session_id=session.id,
                repo_path=str(repo),
                base_branch=branch,
                head=snapshot.commit,
                method=new.method or rules.method,
                message=new.message,
                may_go_back=new.send_back,
                created_at=now_ms(),
                updated_at=now_ms(),
            )
            self.all[landing.id] = self._latest[session.id] = landing
            self.update(landing)
            await self._db.committed()
        return landing

    def try_again(self, landing: Landing, snapshot: Snapshot) -> None:
        landing.onto = landing.commit = landing.told_in = landing.note = None
        self.update(landing, state="queued", head=snapshot.commit, passed=False, files=[])

    async def cancel(self, landing: Landing) -> None:
        async with self.deciding[landing.session_id]:
            if not (landing.under_way or landing.told_in):
                raise WrongState(
                    f"That landing has ended as {landing.state}. Nothing is to cancel."
                )
            if await _is_past_recall(landing):
                raise WrongState(
                    f"It is on {landing.base_branch} already, so it is too late to cancel. "
                    f"Undo it with `git revert {landing.commit}`."
                )
            self._give_up(landing, "It was cancelled.")
            await self._db.committed()

    def update(self, landing: Landing, **fields: object) -> None:
        for name, value in fields.items():
            setattr(landing, name, value)
        landing.updated_at = now_ms()
        landings.save(self._db, landing)
        self._supervisor.stream.publish("landing:update", landing.shape())

    async def turn_back(
        self, landing: Landing, state: shipping_shapes.LandingState, why: str, files: list[str]
    ) -> None:
        """End a try that the agent could mend: tell it or, with no round left, ask the user."""
        session = self._supervisor.sessions[landing.session_id]
        goes_back = landing.may_go_back and landing.round < MAX_ROUNDS and not session.state.ended
        words = await self._words(session, landing, why) if goes_back else None
        if landing.under_way:
            self.update(landing, state=state, note=why, files=files)
            if words and not session.archived_at:
                self._send_back(session, landing, words)
            else:
                self._ask(session, landing, "Send it back to the agent")

    def fail(self, landing: Landing, why: str) -> None:
        """End a try for a reason that only the user can remove."""
        if landing.under_way:
            self.update(landing, state="failed", note=why, users_to_mend=True)
            self._ask(self._supervisor.sessions[landing.session_id], landing, "Try again")

    def reload(self) -> None:
        stored = {landing.id: landing for landing in landings.load_all(self._db)}
        for key in self.all.keys() - stored.keys():
            self.all[key].state = "failed"  # So that the queue drops it.
        for key in stored.keys() & self.all.keys():  # The queue refers to these.
            for field, value in msgspec.structs.asdict(stored[key]).items():
                setattr(self.all[key], field, value)
        self.all = {key: self.all.get(key, landing) for key, landing in stored.items()}
        self._latest = {landing.session_id: landing for landing in self.all.values()}

    async def _words(self, session: SessionRecord, landing: Landing, why: str) -> str:
        try:
            advice = await self._catching_up.advice(session)
        except ShepherdError:  # Such as a node that is out of reach.
            advice = ""
        output = landings.output_of(self._db, landing.id)[-_TOLD_CHARS:].strip()
        parts = [f"Your work did not land on {landing.base_branch}. {why}"]
        parts += [f"The output ends with:\n{fenced(output)}"] if output else []
        parts.append(f"{advice} Fix this, then end your turn, and it is tried again.".strip())
        return without_mentions("\n\n".join(parts))

    def _send_back(self, session: SessionRecord, landing: Landing, words: str) -> None:
        message = self._outbox.enqueue(session, words)
        self.update(landing, round=landing.round + 1, told_in=message.id, told_at=now_ms())

    def _ask(self, session: SessionRecord, landing: Landing, yes: str) -> None:
        tries = f" after {landing.round} rounds with its agent" if landing.round > 1 else ""
        output = landings.output_of(self._db, landing.id)[-2_000:].strip()
        title = f"It did not land on {landing.base_branch}{tries}"
        text = f"{landing.note}\n\n{output}".strip()
        self._questions.ask(session, TOPIC, title, text, yes, "Leave it")

    async def _decide(self, session: SessionRecord, yes: bool) -> None:
        landing = self.latest(session)
        if not (yes and landing) or landing.under_way:
            return
        if landing.users_to_mend:
            self.update(landing, state="queued", note=None, users_to_mend=False)
        else:
            words = await self._words(session, landing, landing.note or "")
            require_own_terminal(session)  # It may have been archived meanwhile.
            self._send_back(session, landing, words)

    def _give_up(self, landing: Landing, why: str) -> None:
        if landing.under_way:
            self.update(landing, state="failed", note=why, files=[])
            self._questions.withdraw(self._supervisor.sessions[landing.session_id], CONSENT_TOPIC)
        elif landing.told_in:
            self.update(landing, note=f"{landing.note} {why}", told_in=None)

    def _message_changed(self, data: shapes.Json) -> None:
        landing = self._latest.get(data["id"])
        if landing and landing.told_in == data["messageId"] and data["state"] == "failed":
            self._give_up(landing, "The agent could not be told.")
            self._ask(self._supervisor.sessions[data["id"]], landing, "Send it back to the agent")

    def _archived(self, data: shapes.Json) -> None:
        if (landing := self._latest.get(data["id"])) and landing.told_in:
            self._give_up(landing, "The session was archived before its agent had fixed that.")


async def _is_past_recall(landing: Landing) -> bool:
    """Say whether it has moved its branch, and a crash has kept the queue from noting that."""
    if not (landing.under_way and landing.passed and landing.commit):
        return False
    repo, ref = Path(landing.repo_path), f"refs/heads/{landing.base_branch}"
    return landing.pushed or await git.holds(repo, ref, landing.commit)
