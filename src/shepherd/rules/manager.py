"""Adds, removes and suggests permission rules. `enforcer` applies them."""

import re
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shepherd.domain import rule_matching, rule_offers, rule_patterns
from shepherd.domain.errors import BadInput, NotFound
from shepherd.domain.events import RulesChanged
from shepherd.domain.responses import Decision
from shepherd.domain.rule_patterns import Pattern
from shepherd.domain.rule_responses import AddedRule, Rule, RuleSuggestion
from shepherd.rules.enforcer import RuleEnforcer
from shepherd.rules.schemas import NewRule
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.answers import Requests
from shepherd.sessions.schemas import NewAnswer
from shepherd.store import rules
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms
from shepherd.workspaces.repos import Repos

MAX_RULES = 1_000


@dataclass(eq=False)
class Rules:
    _db: Database
    _events: EventBus
    _registry: SessionRegistry
    _repos: Repos
    _requests: Requests
    _enforcer: RuleEnforcer

    def listed(self) -> list[Rule]:
        return rules.load_all(self._db)

    def get(self, rule_id: str) -> Rule:
        if rule := next((rule for rule in self.listed() if rule["id"] == rule_id), None):
            return rule
        raise NotFound("rule not found", "List the rules with `shepherd rules`.")

    async def add(self, new: NewRule) -> AddedRule:
        """Safe to repeat. It returns once the rule has answered the open requests that it fits."""
        pattern = _checked(new.pattern)
        if new.repo_path and new.session_id:
            raise BadInput("A rule is for one repo or for one session. Give only one of the two.")
        repo_path = new.repo_path and str(await self._repos.root(new.repo_path))
        session_id = new.session_id and self._registry.get(new.session_id).id
        self._require_room(1)
        rule = self._store(new.decision, pattern, repo_path, session_id)
        await self._db.committed()
        answered = await self._enforcer.apply_to_open_requests()
        return {**rule, "uses": rule["uses"] + answered, "answered": answered}

    async def allow_always(self, request_id: str, answer: NewAnswer) -> None:
        """Allow a request, and then add the rules that would have allowed it."""
        session, request = self._requests.find(request_id)
        action = self._requests.action_of(session, request)
        if answer.decision != "allow":
            raise BadInput("`always` goes only with `allow`.")
        if action is None:
            raise BadInput(
                "No rule can answer this request, because its CLI has not reported it as a tool "
                "call. Answer it without `always`."
            )
        patterns = [*map(_checked, answer.patterns or rule_offers.offered(action))]
        if not rule_matching.allowing(patterns + self._enforcer.patterns(session)[0], action):
            which = "Those patterns do not" if answer.patterns else "No rule can"
            raise BadInput(f"{which} allow this request, so nothing was done. Allow it once.")
        if answer.always == "repo" and not session.repo_path:
            raise BadInput(f"The repo of {session.name} is not known. Choose another scope.")
        self._require_room(len(patterns))
        await self._requests.answer(request_id, answer)
        repo_path = session.repo_path if answer.always == "repo" else None
        session_id = session.id if answer.always == "session" else None
        for pattern in patterns:
            self._store("allow", pattern, repo_path, session_id)
        await self._db.committed()
        await self._enforcer.apply_to_open_requests()

    async def remove(self, rule_id: str) -> None:
        rules.delete(self._db, self.get(rule_id)["id"])
        self._events.publish(RulesChanged({}))
        await self._db.committed()

    def suggestions(self) -> list[RuleSuggestion]:
        sessions = self._registry.sessions
        return rule_offers.suggestions(
            rules.past_answers(self._db),
            cache(lambda session_id: self._enforcer.patterns(sessions[session_id])),
            lambda session_id: sessions[session_id].repo_path,
        )

    def _require_room(self, count: int) -> None:
        if len(self.listed()) + count > MAX_RULES:
            raise BadInput(f"There can be at most {MAX_RULES:,} rules. Remove some first.")

    def _store(
        self, decision: Decision, pattern: Pattern, repo_path: str | None, session_id: str | None
    ) -> Rule:
        wanted = (decision, pattern.text, repo_path, session_id)
        for rule in self.listed():
            if (rule["decision"], rule["pattern"], rule["repoPath"], rule["sessionId"]) == wanted:
                return rule
        rule = Rule(
            id=str(uuid.uuid4()),
            decision=decision,
            pattern=pattern.text,
            repoPath=repo_path,
            sessionId=session_id,
            uses=0,
            lastUsedAt=None,
            createdAt=now_ms(),
        )
        rules.insert(self._db, rule)
        self._events.publish(RulesChanged({}))
        return rule


def _checked(text: str) -> Pattern:
    """A pattern that was meant as an absolute path would silently match nothing."""
    pattern = rule_patterns.parse(text)
    start = re.match(r"\w+\((/[^/*]+/[^/*]+)/", pattern.text) if pattern.path else None
    if start and Path(start[1]).is_dir():
        raise BadInput(
            f"In a pattern, one leading `/` is the top of the agent's workspace, so `{start[1]}` "
            "would not be found. Write a file of the repo from its top, as in `Edit(src/**)`, and "
            "any other place with two slashes, as in `Read(//usr/share/**)`."
        )
    return pattern
