"""What clients may send, and how it is checked."""

import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from shepherd.domain.queue_tools import STEPS_SCHEMA
from shepherd.domain.responses import (
    Created,
    Decision,
    Effort,
    PermissionMode,
    SandboxProfile,
    StepStatus,
)
from shepherd.domain.shipping_responses import ForgeKind, LandMethod, Side
from shepherd.domain.text import one_line, suggest, well_formed
from shepherd.settings import AllowedHost, Budget, Constraint, CpuMhz, MemoryMb

MAX_TEXT_CHARS = 1_000_000


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it cannot hold a NUL character")
    return text


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(well_formed)]
Line = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_no_nul)]
Command = Annotated[str, Field(max_length=50_000), AfterValidator(_no_nul)]
Model = Annotated[str, Field(max_length=200, pattern=r"^[^\s\x00-\x1f-][^\s\x00-\x1f]*$")]
AllowedHosts = Annotated[list[AllowedHost], Field(max_length=1_000)]


_FIELD_OF_FLAG = {
    **dict.fromkeys(("sandbox", "sandboxed", "profile"), "sandboxProfile"),
    **dict.fromkeys(("allowhost", "allowhosts"), "allowedHosts"),
    "buildqueue": "buildQueueEnabled",
    "budget": "budgetUsd",
    "base": "baseBranch",
    "cpu": "cpuMhz",
    "memory": "memoryMb",
}
_Answer = TypeVar("_Answer", bound=Created)


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, data: Any) -> Any:
        """Ignore keys meant for other servers, but not a near miss such as `sandboxProfil`."""
        known = [to_camel(name) for name in cls.model_fields]
        for key in data if isinstance(data, dict) else ():
            if (
                key not in known
                and key not in cls.model_fields
                and (hint := suggest(key, known, 0.85))
            ):
                raise ValueError(f"`{key}` is not a known field.{hint}")
        return data


class NewSession(Body):
    """Either `repoPath` and `prompt` (which may be empty), or `external`."""

    repo_path: Line | None = None
    prompt: Text | None = None
    external: bool = False
    name: Text | None = None
    base_branch: Line | None = None
    model: Model | None = None
    effort: Effort | None = None
    permission_mode: PermissionMode | None = None
    sandbox_profile: SandboxProfile | None = None
    allowed_hosts: AllowedHosts | None = None
    build_queue_enabled: bool | None = None
    keep_going: bool | None = None
    budget_usd: Budget | None = None
    host: Line | None = None
    cpu_mhz: CpuMhz | None = None
    memory_mb: MemoryMb | None = None
    constraints: Annotated[list[Constraint], Field(max_length=50)] | None = None
    auto_land: bool | None = None
    auto_pr: bool | None = None
    auto_review: bool | None = None
    review_plans: bool | None = None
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

    def report_ignored(self, answer: _Answer) -> _Answer:
        """List in the answer the keys of this body that had no effect."""
        if self._ignored:
            answer["ignoredFields"] = self._ignored
        return answer


class RepoConfig(Body):
    """A repo's defaults: the keys of its `.shepherd.toml`, and of the user's own values."""

    model_config = ConfigDict(extra="forbid")

    setup: Command | None = None
    test: Command | None = None
    model: Model | None = None
    effort: Effort | None = None
    permission_mode: PermissionMode | None = None
    sandbox_profile: SandboxProfile | None = None
    allowed_hosts: AllowedHosts | None = None
    build_queue_enabled: bool | None = None
    keep_going: bool | None = None
    max_agents: Annotated[int, Field(ge=1, le=10_000)] | None = None
    test_timeout_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    land_method: LandMethod | None = None
    # The rest spend money, or send work or tokens out. A repo's file may not set them.
    land_push: bool | None = None
    auto_review: bool | None = None
    review_plans: bool | None = None
    review_model: Model | None = None
    remote: Model | None = None
    forge: ForgeKind | None = None
    intake_label: Line | None = None
    intake_authors: Annotated[list[Line], Field(max_length=1_000)] | None = None


ONLY_THE_USERS = (
    "land_push", "auto_review", "review_plans", "review_model", "remote", "forge", "intake_label",
    "intake_authors",
)  # fmt: skip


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


class Relocation(Body):
    repo_path: Line
    old_path: Line | None = None


class CleanupChoice(Body):
    paths: list[Line]
    discard: list[Line] = []  # Sessions' ids and stray paths, which go whatever work they hold.
    history: bool = False


class SignIn(Body):
    code: Line
    bind: bool = False


class PushKeys(BaseModel):
    p256dh: Line
    auth: Line


class PushSubscription(Body):
    endpoint: Line
    keys: PushKeys


class Steps(Body):
    steps: Annotated[Any, WithJsonSchema(STEPS_SCHEMA)] = None  # The queue checks them itself.
    revision: int | None = None


class StepChange(Body):
    status: StepStatus


class Approval(Body):
    revision: int | None = None


Priority = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]
TaskIds = Annotated[list[Line], Field(max_length=1_000)]


class NewTask(NewSession):
    after: TaskIds = []
    priority: Priority = 0


class NewChecklist(NewTask):
    text: Text
    in_order: bool = False


class TaskChange(Body):
    prompt: Text | None = None
    priority: Priority | None = None
    after: TaskIds | None = None
    paused: bool | None = None
    before: Line | None = None


Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
LineNumber = Annotated[int, Field(ge=1, le=100_000_000)]


class Seen(Body):
    head: Commit


class LineComment(Body):
    path: Line
    line: LineNumber
    end_line: LineNumber | None = None
    side: Side = "new"
    text: Annotated[str, Field(min_length=1, max_length=20_000), AfterValidator(well_formed)]


class NewComments(Body):
    """`head` and `base` are those of the diff that the line numbers come from."""

    comments: list[LineComment] = Field([], max_length=200)
    text: Text | None = None
    head: Commit | None = None
    base: Commit | None = None


class NewLanding(Body):
    head: Commit | None = None
    method: LandMethod | None = None
    message: Command | None = None
    send_back: bool = True
    from_branch: Line | None = None


class NewReview(Body):
    send_back: bool = False
