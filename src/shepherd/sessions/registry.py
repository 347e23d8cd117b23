"""Holds every session, feeds observations to the reducer and carries out its effects."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from shepherd.domain import events, responses
from shepherd.domain import state as states
from shepherd.domain.answers import Answer
from shepherd.domain.errors import SessionNotFound, WrongState
from shepherd.domain.frames import ClosedRequest, StatusChange, StatusDetails
from shepherd.domain.observations import Observation, Polled
from shepherd.domain.reducer import advance
from shepherd.domain.session import SessionRecord, roster
from shepherd.domain.turns import turn_end
from shepherd.providers import registry as providers
from shepherd.sessions.quarantine import Quarantine
from shepherd.sessions.requests.presentation import request_response
from shepherd.sessions.status.links import Links
from shepherd.store import facts, requests, sessions, timeline
from shepherd.store.database import Database, is_disk_error
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

_LAST_NUMBER = "last session number"
_MAX_CONVERSATIONS = 50  # The cost of older conversations is already counted.

_Published = tuple[states.AgentState, str | None]  # With the status note.


@dataclass(eq=False)
class SessionRegistry:
    _db: Database
    _events: EventBus
    _links: Links

    def __post_init__(self) -> None:
        self.sessions = {session.id: session for session in sessions.load_all(self._db)}
        self.queued_messages: dict[str, int] = {}
        self.warm_records: Callable[[], list[SessionRecord]] = list  # They are not sessions yet.
        # `lifecycle` is held to start, stop or rename an agent, and `keyboard` to type into it.
        self.lifecycle: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.keyboard: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.archiving: set[str] = set()  # Their agents are being stopped on purpose, not lost.
        self._unsaved: set[str] = set()
        self.quarantine = Quarantine()
        # What the stream last said, where that is now old.
        self._unpublished: dict[str, _Published] = {}
        self._changes: dict[str, asyncio.Event] = {}
        self._db.before_commit.insert(0, self._publish_pending)
        self._db.before_commit.append(self._write_unsaved)
        self._db.after_rollback.append(self._reload)

    def get(self, session_id: str) -> SessionRecord:
        session = self.sessions.get(session_id)
        if session is None or session.preparing:
            raise SessionNotFound
        return session

    def listed(self, *, with_archived: bool = False) -> list[SessionRecord]:
        shown = (session for session in self.sessions.values() if not session.preparing)
        return [session for session in shown if with_archived or session.archived_at is None]

    def leads_of(self, session: SessionRecord) -> list[SessionRecord]:
        """Return its lead, that lead's lead, and so on."""
        lead = self.sessions.get(session.lead_id or "")
        return [lead, *self.leads_of(lead)] if lead else []

    def team_of(self, session: SessionRecord) -> list[SessionRecord]:
        """Return its topmost lead, and then every session below that. Most are a team of one."""
        team = [[session, *self.leads_of(session)][-1]]
        for member in team:
            if member.can_delegate:
                team += [other for other in self.sessions.values() if other.lead_id == member.id]
        return team

    def port_holders(self) -> list[SessionRecord]:
        return [*self.sessions.values(), *self.warm_records()]

    def response(self, session: SessionRecord) -> responses.Session:
        response = session.response(self.queued_messages.get(session.id, 0))
        if cause := self.quarantine.causes().get(session.id):
            response["statusNote"] = f"This may be out of date, because storing it fails: {cause}."
        return response

    def add(self, session: SessionRecord) -> None:
        self._give_number(session)
        sessions.insert(self._db, session)
        self.sessions[session.id] = session

    def number_older_sessions(self) -> None:
        """Number the sessions that an earlier release, or a restored backup, has left."""
        taken = {0}
        for session in self.sessions.values():
            if session.number in taken:
                self._give_number(session)
                self.save(session)
            taken.add(session.number)

    def _give_number(self, session: SessionRecord) -> None:
        """The last number is stored, so that a removed session's label is never given again."""
        known = (other.number for other in self.sessions.values())
        session.number = max([facts.get(self._db, _LAST_NUMBER, 0), *known]) + 1
        facts.put(self._db, _LAST_NUMBER, session.number)

    def remove(self, session: SessionRecord) -> None:
        self.sessions.pop(session.id, None)
        sessions.delete(self._db, session.id)

    def save(self, session: SessionRecord) -> None:
        """Write the record with the next commit, and wake the tasks that wait in `until`."""
        self._unsaved.add(session.id)
        self._db.begin()
        if session.id in self._changes:
            self._changes.pop(session.id).set()

    def announce(
        self,
        session: SessionRecord,
        kind: type[events.SessionFrame[responses.Session]] = events.SessionUpdated,
    ) -> None:
        """Save a change that no observation made, and put the whole session on the stream."""
        session.updated_at = now_ms()
        self.save(session)
        self._events.publish(kind(self.response(session), session))

    def record_event(
        self, session: SessionRecord, at: int, listed: bytes, whole: bytes | None = None
    ) -> None:
        """Add an event, as JSON, to the timeline. Its number is one past ``event_count``."""
        seq = session.count_event(at)
        timeline.append(self._db, session.id, seq, listed, whole)
        self.save(session)
        self._events.log.append_hook(session.id, seq, listed)

    def record_own_event(
        self,
        session: SessionRecord,
        at: int,
        name: str,
        summary: str,
        payload: responses.Json,
        status: responses.CallStatus | None = None,
    ) -> None:
        """Add an event to the timeline that comes from Shepherd, and not from the agent."""
        event: responses.Event = {
            "seq": session.event_count + 1,
            "kind": "other",
            "event": name,
            "display": {},
            "sessionId": session.state.claude_session_id or "",
            "receivedAt": at,
            "summary": summary,
            "payload": payload,
        }
        if status:
            event["status"] = status
        self.record_event(session, at, msgspec.json.encode(event))

    def observe(self, session: SessionRecord, observation: Observation) -> None:
        if isinstance(observation, Polled) and (
            session.state.catching_up or self.quarantine.is_paused(session.id)
        ):
            return  # Earlier events are still to be stored. A later poll sees the same.
        before = session.state
        after, effects = advance(before, observation)
        if after == before and not effects:
            return
        published = self._unpublished.get(session.id) or (before, session.status_note)
        session.state = after
        if after.claude_session_id != before.claude_session_id and after.claude_session_id:
            earlier = (key for key in session.conversations if key != after.claude_session_id)
            session.conversations = [*earlier, after.claude_session_id][-_MAX_CONVERSATIONS:]
            session.context_tokens = None
            if (source := session.conversation_source) and source.is_own:
                session.originals = session.originals | {after.claude_session_id: source.position}
            session.conversation_source = session.copy_id = None
        self.save(session)
        for effect in effects:
            self._apply_effect(session, effect)
        if end := turn_end(before, after, observation):
            self._events.publish(events.TurnClosed(session, end, observation.at))
        if session.preparing:
            return
        if after.status == before.status:  # Minor changes share one frame per commit.
            self._unpublished[session.id] = published
        else:
            self._unpublished.pop(session.id, None)
            self._publish_changes(session, published, events.StatusChanged)

    async def until(
        self, session: SessionRecord, condition: Callable[[], object], timeout_s: float | None
    ) -> bool:
        """Wait until a condition on the session holds, and say whether it does."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._changes.setdefault(session.id, asyncio.Event()).wait()
        return bool(condition())

    def _apply_effect(self, session: SessionRecord, effect: states.Effect) -> None:
        match effect:
            case states.AnnounceRequest(request, details):
                requests.insert(self._db, request.id, session.id, details)
                if request.withheld:
                    self._events.publish(events.RequestWithheld(session))
                else:
                    opened = request_response(session, request, details)
                    self._events.publish(events.RequestOpened(opened, session))
            case states.RevealRequest(request):
                opened = request_response(session, request, requests.input_of(self._db, request.id))
                self._events.publish(events.RequestOpened(opened, session))
            case states.CloseRequest(request, outcome):
                requests.close(self._db, request.id)
                closed: ClosedRequest = {
                    "id": request.id,
                    "sessionId": session.id,
                    "outcome": outcome,
                }
                if not request.withheld:
                    self._events.publish(events.RequestClosed(closed, session))
                if request.ruling and outcome == "answered":
                    self._events.publish(events.AnsweredByRule(session, request, request.ruling))
            case states.ReleaseHold(hold):
                self._links.respond(session.id, hold, None)
            case states.AllowHold(hold):
                self.allow(session, hold)

    def allow(self, session: SessionRecord, hold: int) -> None:
        yes = providers.of(session).response_to(None, {}, Answer(decision="allow"))
        self._links.respond(session.id, hold, yes)

    def _publish_pending(self) -> None:
        while self._unpublished:
            session_id, published = self._unpublished.popitem()
            if session := self.sessions.get(session_id):
                try:
                    self._publish_changes(session, published, events.ActivityChanged)
                except UnicodeEncodeError as error:
                    raise sessions.UnstorableSession(session, error) from None

    def _publish_changes(
        self,
        session: SessionRecord,
        published: _Published,
        kind: type[events.SessionFrame[StatusChange]],
    ) -> None:
        before, after = published[0], session.state
        has_changed = (after.subagents, after.calls) != (before.subagents, before.calls)
        if after.subagents and has_changed and (agents := roster(after)) != roster(before):
            self._events.publish(
                events.SubagentsChanged({"id": session.id, "subagents": agents}, session)
            )
        details = _details(after, session.status_note)
        # The details leave out withheld plans, but this event is how the reviewer learns of them.
        requests_changed = len(after.all_requests) != len(before.all_requests)
        if kind is events.StatusChanged or requests_changed or details != _details(*published):
            session.updated_at = now_ms()
            change: StatusChange = {
                "id": session.id,
                "status": after.status.kind,
                "reason": after.status.reason,
                "statusSince": after.status_at,
                "updatedAt": session.updated_at,
                **details,
            }
            self._events.publish(kind(change, session))

    def _write_unsaved(self) -> None:
        unsaved, self._unsaved = self._unsaved, set()
        for session_id in unsaved:
            if session := self.sessions.get(session_id):
                sessions.update(self._db, session)

    def _reload(self) -> None:
        """Reload the stored sessions after a rollback. Sidecars resend the lost events."""
        self._unpublished.clear()
        self._quarantine_failed_session(self._db.last_error)
        stored = {session.id: session for session in sessions.load_all(self._db)}
        for session_id in self.sessions.keys() - stored.keys():
            del self.sessions[session_id]
            self._links.drop(session_id)
        for session_id, record in stored.items():
            session = self.sessions.setdefault(session_id, record)  # Running tasks refer to it.
            if session != record:
                for field, value in msgspec.structs.asdict(record).items():
                    setattr(session, field, value)
                self._links.drop(session_id)

    def _quarantine_failed_session(self, error: Exception | None) -> None:
        """Find the session whose data has made the commit fail, if there is one."""
        if isinstance(error, sessions.UnstorableSession):
            self.quarantine.note_failure(error.session_id, str(error))
        elif not is_disk_error(error):
            texts = (value for value in self._db.refused_row if isinstance(value, str))
            for session_id in self.sessions.keys() & texts:
                self.quarantine.note_failure(session_id, str(error))


def require_own_terminal(session: SessionRecord) -> None:
    """Raise WrongState unless Shepherd runs this session's terminal, now or after a resume."""
    if session.archived_at:
        raise WrongState(f"{session.name} is archived. Bring it back with `shepherd restore`.")
    if session.workspace is None:
        raise WrongState(f"{session.name} runs in a terminal of its own. Do that there.")


def _details(state: states.AgentState, note: str | None) -> StatusDetails:
    return {
        "statusSource": state.source,
        "statusNote": note,
        "activity": state.activity,
        "conversationId": state.claude_session_id,
        "claudeSessionId": state.claude_session_id,
        "openRequests": len(state.visible_requests),
        "liveSubagents": len(state.live_subagents),
        "backgroundCommands": state.background_commands,
        "exitCode": state.exit_code,
        "setupFailed": state.setup_failed,
    }
