"""Receives hook events, posted directly or forwarded by a sidecar."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from shepherd.domain import events, mcp
from shepherd.domain import observations as seen
from shepherd.domain.errors import BadInput, StorageFailed, TooLarge
from shepherd.domain.rate_limiter import MAX_SUBAGENTS, TOO_MANY_SUBAGENTS, TooMany
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact, token_hash
from shepherd.providers import registry as providers
from shepherd.providers.protocol import AgentEvent
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.network import Network
from shepherd.sessions.status.links import Links
from shepherd.sidecar import wire
from shepherd.sidecar.mcp_endpoint import SERVER_TIMEOUT_S
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ingest:
    """Nothing here awaits. A caller acknowledges only after `Database.committed`."""

    _events: EventBus
    _links: Links
    _registry: SessionRegistry
    _network: Network
    _operator_token: str | None
    has_rules: Callable[[SessionRecord], bool] = lambda _: False

    def read(
        self, session: SessionRecord, body: bytes, at: int, hold: int | None = None
    ) -> AgentEvent:
        """Parse an event's body. Raises BadInput or TooLarge if it is not a valid one."""
        return providers.of(session).read_event(redact(body, self._operator_token), at, hold)

    def take(self, session: SessionRecord, event: AgentEvent, *, may_refuse: bool = False) -> None:
        """Record a hook and apply it to the session's state.

        With ``may_refuse``, a sub-agent over the limit raises TooMany. A hook that a sidecar has
        already acknowledged cannot be refused, so the oldest sub-agent is dropped instead.
        """
        self._registry.quarantine.check(session.id)
        observation, publish = event.observation, self._events.publish
        starts = may_refuse and isinstance(observation, seen.SubagentStarted)
        if starts and len(session.state.live_subagents) >= MAX_SUBAGENTS:
            raise TooMany(TOO_MANY_SUBAGENTS)
        self._record(session, event)
        session.context_size = event.context_size or session.context_size
        if event.mode:
            session.first_mode, session.last_mode = session.first_mode or event.mode, event.mode
        if isinstance(observation, seen.ChannelLost):
            session.hooks_off_because = observation.why
        if event.note:
            session.note = event.note
            self._registry.announce(session)
        if event.limits:
            publish(events.LimitsReported(session, event.limits))
        if isinstance(observation, seen.PermissionRequested) and self.has_rules(session):
            observation = msgspec.structs.replace(observation, has_rules=True)
        if observation:
            self._registry.observe(session, observation)
        if event.may_change_files is not None and session.workspace:
            publish(events.ToolUsed(session, event.may_change_files))
        if event.prompt is not None:
            publish(events.PromptSubmitted(session, event.prompt, event.message_id))
        if event.refusal and event.message_id:
            publish(events.MessageRefused(session, event.message_id, event.refusal))
        if isinstance(observation, seen.TurnEnded) and observation.ending == "finished":
            publish(events.TurnEnded(session))

    def record_only(self, session: SessionRecord, record: wire.Record) -> None:
        """Add an earlier run's hook to the timeline, without changing the current run's state."""
        self._registry.save(session)
        if record.kind in (wire.Kind.HOOK, wire.Kind.HELD_HOOK):
            with suppress(BadInput, TooLarge):
                self._record(session, self.read(session, record.body, record.at))

    def authenticates_sidecar(self, session: SessionRecord, hello: wire.Hello) -> bool:
        has_key = session.link_key_hash in (None, token_hash(hello.key or ""))
        return has_key and hello.run == session.run and hello.version <= wire.LINK_VERSION

    def hello(self, session: SessionRecord, hello: wire.Hello) -> None:
        self._note_sidecar(session, now_ms())
        self._events.publish(events.SidecarConnected(session))
        wanted = {request.hold for request in session.state.requests}
        for hold in hello.holds:
            if hold in session.state.allowed_holds:
                self._registry.allow(session, hold)
            elif hold <= session.spooled and hold not in wanted:
                self._links.respond(session.id, hold, None)

    def records(
        self, session: SessionRecord, records: Iterable[wire.Record], *, stop_at_gap: bool = False
    ) -> None:
        """Store each new record. A gap means that a full disk kept records out of the spool."""
        for record in records:
            if record.seq <= session.spooled:
                continue
            if stop_at_gap and record.seq != session.spooled + 1:
                return
            self._registry.quarantine.check(session.id)
            self._note_sidecar(session, record.at)
            previous, session.spooled = session.spooled, record.seq
            self._registry.save(session)
            try:
                self._apply(session, record)
            except MemoryError:  # It stays in the spool, and is sent again.
                session.spooled, cause = previous, "the server is out of memory"
                self._registry.quarantine.note_failure(session.id, cause)
                raise StorageFailed(f"Could not store an event: {cause}. Try again.") from None
            # Skip the record: a retry would fail too and block later ones.
            except Exception as error:
                is_bug = not isinstance(error, BadInput | TooLarge | msgspec.DecodeError)
                words = "Skipped record %d of session %s: %s"
                log.warning(words, record.seq, session.id, error, exc_info=is_bug)
                if record.kind == wire.Kind.HELD_HOOK:
                    self._links.respond(session.id, record.seq, None)

    def set_catching_up(self, session: SessionRecord, is_behind: bool) -> None:
        """Hide the statuses that a backlog passes through, so that nothing acts on an old one."""
        state = session.state
        if state.catching_up != is_behind:
            last_change_at = max(state.phase_at, *(r.created_at for r in state.requests), 0)
            at = now_ms() if is_behind else last_change_at
            self._registry.observe(session, seen.CatchingUp(at=at, is_behind=is_behind))

    def _record(self, session: SessionRecord, event: AgentEvent) -> None:
        if event.event:
            at, listed = event.event["receivedAt"], event.listed(session.event_count + 1)
            self._registry.record_event(session, at, listed, event.whole_payload)
        if event.usage:
            agent_id = (
                event.observation.agent_id if isinstance(event.observation, seen.Hook) else ""
            )
            self._events.publish(events.TokensUsed(session, agent_id or "", event.usage))

    def _note_sidecar(self, session: SessionRecord, at: int) -> None:
        # The sidecar was started by `shepherd watch`.
        if not session.state.has_sidecar and not session.archived_at:
            self._registry.observe(session, seen.Launched(at=at))

    def _apply(self, session: SessionRecord, record: wire.Record) -> None:
        registry, at = self._registry, record.at
        match record.kind:
            case wire.Kind.HOOK | wire.Kind.HELD_HOOK:
                hold = record.seq if record.kind == wire.Kind.HELD_HOOK else None
                self.take(session, self.read(session, record.body, at, hold))
            case wire.Kind.HOLD_END:
                end = msgspec.json.decode(record.body, type=wire.HoldEnd)
                registry.observe(session, seen.HoldEnded(at=at, hold=end.hold, how=end.how))
                self._links.hold_ended(session.id, end)
            case wire.Kind.CONNECTION:
                made = msgspec.json.decode(record.body, type=wire.Connection)
                self._network.connection_seen(session, made, at)
            case wire.Kind.QUEUE_CALL:
                if isinstance(call := mcp.read(record.body, session.mcp_tools), mcp.ToolCall):
                    is_late = now_ms() - at > SERVER_TIMEOUT_S * 1000
                    self._events.publish(events.McpToolCalled(session, record.seq, call, is_late))
            case wire.Kind.STATUS_LINE if hooks := providers.of(session).hooks:
                windows = hooks.limit_windows(record.body, now_ms())
                self._events.publish(events.LimitsReported(session, windows))
            case wire.Kind.SETUP_END:
                session.setup, session.done_setup = None, session.setup
            case wire.Kind.EXIT:
                ended = msgspec.json.decode(record.body, type=wire.Exit)
                observation = seen.ProcessEnded(
                    at=at,
                    how="lost" if ended.cut_off else "exited",
                    exit_code=None if ended.cut_off else ended.code,
                    message=ended.message,
                )
                if not (ended.cut_off and session.id in registry.archiving):
                    registry.observe(session, observation)
