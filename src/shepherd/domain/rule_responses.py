"""The JSON that the API answers with for permission rules."""

from typing import Literal

from typing_extensions import TypedDict

RuleScope = Literal["session", "repo", "everywhere"]


class Rule(TypedDict):
    """With neither `repoPath` nor `sessionId`, it applies everywhere."""

    id: str
    decision: Literal["allow", "deny"]
    pattern: str
    repoPath: str | None
    sessionId: str | None
    uses: int
    lastUsedAt: int | None
    createdAt: int


class AddedRule(Rule):
    answered: int  # How many open requests it has answered.


class RuleSuggestion(TypedDict):
    patterns: list[str]  # It has several if the commands were compound.
    repoPath: str | None  # Set if all of the answers that it matches were in one repo.
    matched: int
    total: int
    summary: str
