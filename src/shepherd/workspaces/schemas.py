"""A repo's configuration, as its file and clients give it."""

import re
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, ConfigDict, Field

from shepherd.domain.landings import MAX_BATCH
from shepherd.domain.responses import Effort, PermissionMode, SandboxProfile
from shepherd.domain.shipping_responses import ForgeKind, LandMethod
from shepherd.domain.workspace_commands import MAX_SERVICES
from shepherd.schemas import AllowedHosts, Body, Command, Line, Model


def _checked_services(run: str | dict[str, str]) -> str | dict[str, str]:
    names = list(run) if isinstance(run, dict) else []
    if len(names) > MAX_SERVICES:
        raise ValueError(f"it can have at most {MAX_SERVICES} services")
    if not all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII) for name in names):
        raise ValueError(
            "a service's name is up to 40 ASCII letters, digits, dashes and underscores"
        )
    # In TOML, every key below `[run]` belongs to that table.
    if misplaced := (RepoConfig.model_fields.keys() - {"run"}).intersection(names):
        raise ValueError(f"`{min(misplaced)}` is no service. Move it above `[run]`, or rename it")
    return run


def _checked_globs(globs: list[str]) -> list[str]:
    """A glob is relative to the repo's root, so `./tests` means what `/tests` does."""
    cleaned = [re.sub(r"^(!?)\./", r"\1/", glob.strip()) for glob in globs if glob.strip()]
    for glob in cleaned:
        if re.search(r"\{.*,|\\\w", glob):
            raise ValueError(
                f"`{glob}` is not written as in .gitignore. Use `/` between folders, and list each "
                "choice in braces as a glob of its own"
            )
    try:
        GitIgnoreSpec.from_lines(cleaned)
    except (ValueError, re.error):
        raise ValueError("each glob must be written as in .gitignore") from None
    return cleaned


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

    agent: Model | None = None
    setup: Command | None = None
    test: Command | None = None
    run: Annotated[Command | dict[str, Command], AfterValidator(_checked_services)] | None = None
    teardown: Command | None = None
    teardown_timeout_s: Annotated[float, Field(gt=0, le=100)] | None = None
    warm_workspaces: Annotated[int, Field(ge=0, le=20)] | None = None
    max_agents: Annotated[int, Field(ge=1, le=10_000)] | None = None
    test_timeout_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    test_paths: (
        Annotated[list[Line], Field(max_length=200), AfterValidator(_checked_globs)] | None
    ) = None
    max_test_runs: Annotated[int, Field(ge=1, le=1_000)] | None = None
    auto_verify: bool | None = None
    require_proof: bool | None = None
    trial_merges: bool | None = None
    land_batch: Annotated[int, Field(ge=1, le=MAX_BATCH)] | None = None
    pr_evidence: bool | None = None
    land_method: LandMethod | None = None
    land_push: bool | None = None
    land_hooks: bool | None = None
    review_agent: Model | None = None
    review_model: Model | None = None
    remote: Model | None = None
    forge: ForgeKind | None = None
    intake_label: Line | None = None
    intake_authors: Annotated[list[Line], Field(max_length=1_000)] | None = None

    def overridden_by(self, other: "RepoConfig") -> "RepoConfig":
        return self.model_copy(update=other.model_dump(exclude_none=True))


# These spend money, or send work or tokens out, so a repo's file may not set them.
USER_ONLY_KEYS = (
    "land_push", "auto_review", "review_plans", "review_model", "remote", "forge", "intake_label",
    "intake_authors", "review_agent", "pr_evidence",
)  # fmt: skip
