"""Request bodies for sessions, messages and answers."""

import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator
from pydantic.alias_generators import to_camel

from shepherd.domain.responses import Created, Decision, PermissionMode
from shepherd.domain.rule_responses import RuleScope
from shepherd.domain.text import one_line, well_formed
from shepherd.schemas import Body, Command, Line, Model, Text, Variables
from shepherd.settings import Budget, Constraint, CpuMhz, MemoryMb
from shepherd.workspaces.schemas import SessionOptions

_FIELD_OF_FLAG = {
    **dict.fromkeys(("sandbox", "sandboxed", "profile"), "sandboxProfile"),
    **dict.fromkeys(("allowhost", "allowhosts"), "allowedHosts"),
    **dict.fromkeys(("continue", "conversation"), "conversationId"),
    "buildqueue": "buildQueueEnabled",
    **dict.fromkeys(("agent", "provider"), "agentProvider"),
    "agentarg": "agentArgs",
    "budget": "budgetUsd",
    "lead": "canDelegate",
    "base": "baseBranch",
    "cpu": "cpuMhz",
    "memory": "memoryMb",
}
_Argument = Annotated[Command, AfterValidator(well_formed)]
_Response = TypeVar("_Response", bound=Created)


class NewSession(SessionOptions):
    """Either `repoPath` and `prompt` (which may be empty), or `external`."""

    repo_path: Line | None = None
    prompt: Text | None = None
    external: bool = False
    name: Text | None = None
    base_branch: Line | None = None
    agent_provider: Model | None = None
    with_changes: bool | None = None
    from_branch: Line | None = None
    from_pr: Annotated[int, Field(strict=True, ge=1)] | Line | None = None
    conversation_id: Line | None = None
    budget_usd: Budget | None = None
    host: Line | None = None
    cpu_mhz: CpuMhz | None = None
    memory_mb: MemoryMb | None = None
    constraints: Annotated[list[Constraint], Field(max_length=50)] | None = None
    agent_args: Annotated[list[_Argument], Field(max_length=100)] | None = None
    env: Variables | None = None
    auto_land: bool | None = None
    auto_pr: bool | None = None
    can_delegate: bool | None = None
    _ignored: list[str] = PrivateAttr(default_factory=list)

    @model_validator(mode="wrap")
    @classmethod
    def _check_unknown_keys(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """Refuse the command line's words, since ignoring one could start an unconfined agent."""
        known = {*cls.model_fields, *map(to_camel, cls.model_fields)}
        unknown = [key for key in data if key not in known] if isinstance(data, dict) else []
        for key in unknown:
            field = _FIELD_OF_FLAG.get(re.sub("[-_]", "", key.lower()))
            if field and data[key] is not None:
                raise ValueError(f"`{key}` is not a known field. Use `{field}`.")
        new = handler(data)
        new._ignored += [one_line(well_formed(key)) for key in unknown[:100]]
        return new

    @property
    def has_existing_work(self) -> bool:
        return bool(self.with_changes or self.from_branch or self.from_pr or self.conversation_id)

    def ignore(self, field: str) -> None:
        if getattr(self, field) is not None:
            setattr(self, field, None)
            self._ignored.append(to_camel(field))

    def report_ignored(self, answer: _Response) -> _Response:
        """List in the answer the keys of this body that had no effect."""
        if self._ignored:
            answer["ignoredFields"] = self._ignored
        return answer


class NewEnvironment(Body):
    env: Variables
    merge: bool = False


class Rename(Body):
    name: Text


class Reply(Body):
    text: Text
    images: list[Line] = Field([], max_length=10)


class NewBroadcast(Body):
    text: Text
    ids: list[Line] = Field(max_length=10_000)


class NewAnswer(Body):
    """`decision` may be left out beside `answers` or `option`."""

    decision: Decision | None = None
    message: Text | None = None
    remember: bool = False
    answers: dict[Text, Text] = {}
    option: int | Text | None = None
    permission_mode: PermissionMode | None = None
    always: RuleScope | None = None  # Also add rules, with the request's `rulePatterns` or these:
    patterns: Annotated[list[Line], Field(max_length=50)] | None = None
