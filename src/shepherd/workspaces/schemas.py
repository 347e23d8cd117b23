"""A repo's configuration, as its file and clients give it."""

from typing import Annotated

from pydantic import ConfigDict, Field

from shepherd.domain.responses import Effort, PermissionMode, SandboxProfile
from shepherd.domain.shipping_responses import ForgeKind, LandMethod
from shepherd.schemas import AllowedHosts, Body, Command, Line, Model


class SessionOptions(Body):
    """What can be chosen for one session, or as a repo's default. Each is a field of the record."""

    model: Model | None = None
    effort: Effort | None = None
    permission_mode: PermissionMode | None = None
    sandbox_profile: SandboxProfile | None = None
    allowed_hosts: AllowedHosts | None = None
    build_queue_enabled: bool | None = None
    keep_going: bool | None = None
    auto_review: bool | None = None
    review_plans: bool | None = None


class RepoConfig(SessionOptions):
    """A repo's defaults: the keys of its `.shepherd.toml`, and of the user's own values."""

    model_config = ConfigDict(extra="forbid")

    setup: Command | None = None
    test: Command | None = None
    max_agents: Annotated[int, Field(ge=1, le=10_000)] | None = None
    test_timeout_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    land_method: LandMethod | None = None
    land_push: bool | None = None
    land_hooks: bool | None = None
    review_model: Model | None = None
    remote: Model | None = None
    forge: ForgeKind | None = None
    intake_label: Line | None = None
    intake_authors: Annotated[list[Line], Field(max_length=1_000)] | None = None


# These spend money, or send work or tokens out, so a repo's file may not set them.
USER_ONLY_KEYS = (
    "land_push", "auto_review", "review_plans", "review_model", "remote", "forge", "intake_label",
    "intake_authors",
)  # fmt: skip
