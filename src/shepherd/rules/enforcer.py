"""Answers permission requests by the user's rules.

If a session has rules, its requests are withheld from the user until the rules have been checked.
So one that a rule answers never shows as `blocked`.
"""

import asyncio
import posixpath
from dataclasses import dataclass
from functools import partial

from shepherd.domain import events, rule_matching, rule_patterns
from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError
from shepherd.domain.responses import CallStatus
from shepherd.domain.rule_patterns import Pattern
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.hosts.registry import HostRegistry
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.answers import Requests
from shepherd.sessions.status.ingest import Ingest
from shepherd.store import rules
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background, log_if_bug
from shepherd.system.clock import now_ms

_RESOLVE_TIMEOUT_S = 3
_MAX_PATHS = 1_000


@dataclass(eq=False)
class RuleEnforcer:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _hosts: HostRegistry
    _ingest: Ingest
    _requests: Requests

    def __post_init__(self) -> None:
        self._checks = self._background.runner("permission rules")
        self._answered: set[str] | None = None  # Collects request ids for a new rule.
        self._adding = asyncio.Lock()
        self._ingest.has_rules = lambda session: bool(self._rules_of(session))
        self._events.on_session(
            (events.RequestWithheld, events.SidecarConnected), self._check_requests
        )
        self._events.on(
            events.StateLoaded, lambda _: [*map(self._check_requests, self._registry.listed())]
        )
        self._events.on_before_commit(events.AnsweredByRule, self._record)

    def patterns(self, session: SessionRecord) -> tuple[list[Pattern], list[Pattern]]:
        """Return the patterns that allow for a session, and those that deny."""
        own = self._rules_of(session)
        allows = [rule_patterns.parse(text) for decision, text in own if decision == "allow"]
        return allows, [rule_patterns.parse(text) for decision, text in own if decision == "deny"]

    async def apply_to_open_requests(self) -> int:
        """Return how many of the requests that the user could see have been answered."""
        async with self._adding:
            sessions, answered = self._registry.listed(), set[str]()
            shown = {r.id for session in sessions for r in session.state.visible_requests}
            self._answered = answered
            try:
                for session in sessions:
                    self._check_requests(session)
                await asyncio.gather(*map(self._checks.wait, shown))
            finally:
                self._answered = None
            return len(answered & shown)

    def _rules_of(self, session: SessionRecord) -> dict[tuple[str, str], str]:
        """Map the decision and the pattern of each of the session's rules to its id."""
        found = rules.applying_to(self._db, session.id, session.repo_path)
        origin: SessionRecord | None = session
        while origin and (origin := self._origin_of(origin)):
            found += rules.denials_of(self._db, origin.id)
        return {(decision, pattern): rule_id for rule_id, decision, pattern in found}

    def _origin_of(self, session: SessionRecord) -> SessionRecord | None:
        """What is denied to a session is denied to its forks and its tasks too."""
        parent_id = session.forked_from.session_id if session.forked_from else session.lead_id
        return self._registry.sessions.get(parent_id or "")

    def _check_requests(self, session: SessionRecord) -> None:
        for request in session.state.requests:
            if request.is_permission_hook:
                self._checks.start_or_repeat(request.id, partial(self._check, session, request.id))

    async def _check(self, session: SessionRecord, request_id: str) -> None:
        """Whatever goes wrong, a request that is still open afterwards goes to the user."""
        try:
            request = session.state.request(request_id)
            if request and (ruling := await self._ruling(session, request)):
                await self._requests.answer_by_rule(request_id, ruling)
        except Exception as error:
            log_if_bug(error, f"apply the rules to request {request_id}")
        self._registry.observe(session, seen.RequestRevealed(at=now_ms(), request_id=request_id))

    async def _ruling(self, session: SessionRecord, request: OpenRequest) -> seen.Ruling | None:
        action = self._requests.action_of(session, request)
        if action is None or request.hold is None:
            return None
        allows, denies = self.patterns(session)
        real: dict[str, str] | None = None
        if rule_matching.allowing(allows, action) or (denies and action.paths):
            real = await self._resolve(session, rule_matching.paths_to_resolve(allows, action))
        ids = self._rules_of(session)  # The user may have removed one meanwhile.
        allows, denies = [p for p in allows if ("allow", p.text) in ids], self.patterns(session)[1]
        resolve: rule_matching.Resolve = posixpath.normpath if real is None else real.__getitem__
        if denial := rule_matching.denying(denies, action, resolve):
            return seen.Ruling("deny", {ids["deny", denial.text]: denial.text})
        if real is None or rule_matching.names_denied_file(denies, action, resolve):
            return None
        if found := rule_matching.allowing(allows, action, resolve):
            return seen.Ruling("allow", {ids["allow", p.text]: p.text for p in found})
        return None

    async def _resolve(self, session: SessionRecord, paths: list[str]) -> dict[str, str] | None:
        """Follow symlinks on the agent's machine. Return None if that cannot be done."""
        if len(paths) > _MAX_PATHS or any("\0" in path for path in paths):
            return None
        try:
            async with asyncio.timeout(_RESOLVE_TIMEOUT_S):
                real = await self._hosts.of(session).resolve_paths(session, paths)
        except (ShepherdError, TimeoutError):
            return None
        return dict(zip(paths, real, strict=True))

    def _record(self, event: events.AnsweredByRule) -> None:
        request, ruling, at = event.request, event.ruling, now_ms()
        for rule_id in ruling.patterns:
            rules.count_use(self._db, rule_id, at)
        if self._answered is not None:
            self._answered.add(request.id)
        details = {
            "requestId": request.id,
            "decision": ruling.decision,
            "ruleIds": list(ruling.patterns),
            "patterns": list(ruling.patterns.values()),
        }
        summary = f"{request.summary} was {ruling.description}"
        status: CallStatus = "ok" if ruling.decision == "allow" else "denied"
        self._registry.record_own_event(event.session, at, "Rule", summary, details, status)
