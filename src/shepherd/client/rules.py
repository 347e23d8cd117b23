"""The client's methods for permission rules."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from pathlib import Path

from shepherd.client.connection import Connection, absolute_path, segment
from shepherd.domain.responses import Decision
from shepherd.domain.rule_responses import AddedRule, Rule, RuleSuggestion


class Rules(Connection):
    def rules(self) -> list[Rule]:
        return self.call("GET", "/api/rules")

    def add_rule(
        self,
        decision: Decision,
        pattern: str,
        *,
        repo_path: str | Path | None = None,
        session_id: str | None = None,
    ) -> AddedRule:
        """With no repo and no session, it applies everywhere. It also answers open requests."""
        body = {
            "decision": decision,
            "pattern": pattern,
            "repoPath": None if repo_path is None else absolute_path(repo_path),
            "sessionId": None if session_id is None else self._id_of(session_id),
        }
        return self.call("POST", "/api/rules", body)

    def remove_rule(self, rule_id: str) -> None:
        self.call("DELETE", f"/api/rules/{segment(rule_id)}")

    def rule_suggestions(self) -> list[RuleSuggestion]:
        return self.call("GET", "/api/rules/suggestions")
