"""Resolves a session's settings from the user's choices and the repo's `.shepherd.toml`.

The user's choices win. Settings in the file that restrict an agent apply at once, and those that
loosen a restriction need the user's consent.
"""

from typing import NamedTuple, get_args

from msgspec.structs import replace

from shepherd.domain.observations import Dialog
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.responses import PROMPTING_MODES, Json, SandboxProfile
from shepherd.domain.session import SessionRecord
from shepherd.domain.shipping_responses import LandMethod
from shepherd.domain.text import visible
from shepherd.providers import registry as providers
from shepherd.workspaces.schemas import RepoConfig, SessionOptions

CONFIG_FILE = ".shepherd.toml"
_SWITCHES = (
    "build_queue_enabled", "keep_going", "auto_review", "review_plans", "land_push", "auto_verify",
    "require_proof", "trial_merges", "pr_evidence",
)  # fmt: skip
_TEST_PATHS = [
    "test/", "tests/", "Tests/", "spec/", "e2e/", "testdata/", "__tests__/", "__mocks__/",
    "__snapshots__/", "*.Tests/", "test_*.py", "tests.py", "test.?s", "*_test.*", "*.test.*",
    "*.test-d.ts", "*.spec.*", "*_spec.rb",
]  # fmt: skip
DEFAULTS: Json = dict.fromkeys(_SWITCHES, False) | {
    "agent": providers.DEFAULT,
    "land_batch": 1,
    "land_hooks": True,
    "land_method": "squash",
    "max_test_runs": 1,
    "remote": "origin",
    "teardown_timeout_s": 60,
    "test_paths": _TEST_PATHS,
    "test_timeout_s": 1_800,
    "warm_workspaces": 0,
}
LOOSEST_FIRST = get_args(SandboxProfile)


class Policy(NamedTuple):
    config: RepoConfig  # What applies already.
    asks: RepoAsks | None  # What applies once the user agrees.


class LandingRules(NamedTuple):
    setup: str | None
    test: str | None
    timeout_s: float
    method: LandMethod
    push_to: str | None
    runs_hooks: bool
    reuses_setup: bool
    test_paths: list[str]
    max_runs: int
    requires_proof: bool
    batch_size: int
    asks: RepoAsks | None  # The file's commands, where they would run as the user.


def landing_rules(own: RepoConfig, file: RepoConfig, session: SessionRecord) -> LandingRules:
    chosen = own.model_dump(exclude_none=True)
    from_file = file.model_copy(update=dict.fromkeys(chosen))
    config = file.model_copy(update=chosen)
    asks = RepoAsks(setup=from_file.setup or None, test=from_file.test or None)
    known = asks.test is None and asks.setup in (None, session.done_setup)
    return LandingRules(
        setup=config.setup,
        test=config.test,
        timeout_s=config.test_timeout_s or DEFAULTS["test_timeout_s"],
        method=config.land_method or DEFAULTS["land_method"],
        push_to=(config.remote or DEFAULTS["remote"]) if config.land_push else None,
        runs_hooks=config.land_hooks is not False,
        reuses_setup=bool(config.warm_workspaces),
        test_paths=config.test_paths or _TEST_PATHS,
        # Runs that reuse a set-up share one path, so they take turns anyway.
        max_runs=1 if config.warm_workspaces and config.setup else config.max_test_runs or 1,
        requires_proof=bool(config.require_proof),
        batch_size=config.land_batch or 1,
        asks=None if known or session.sandboxed else asks,
    )


def resolve_policy(
    own: RepoConfig,
    file: RepoConfig,
    default_profile: SandboxProfile,
    *,
    session_chose_mode: bool = True,
) -> Policy:
    """``own`` holds the session's choices, laid over the user's values for the repo.

    A repo's permission mode, whether from ``own`` or ``file``, is not for autonomous agents: they
    ask nothing unless their session chose a mode.
    """
    chosen = own.model_dump(exclude_none=True)
    from_file = file.model_copy(update=dict.fromkeys(chosen))
    requested_profile = own.sandbox_profile or from_file.sandbox_profile or default_profile
    loosens = not own.sandbox_profile and (
        LOOSEST_FIRST.index(requested_profile) < LOOSEST_FIRST.index(default_profile)
    )
    profile = default_profile if loosens else requested_profile
    is_autonomous = requested_profile == "autonomous"
    drops_prompts = not is_autonomous and from_file.permission_mode not in (None, *PROMPTING_MODES)
    # In a sandbox, the file's commands need no consent.
    commands = from_file if requested_profile == "trusted" else RepoConfig()
    asks = RepoAsks(
        setup=commands.setup or None,
        run=services_in(commands),
        teardown=commands.teardown or None,
        agent=commands.agent if commands.agent != providers.DEFAULT else None,
        permission_mode=from_file.permission_mode if drops_prompts else None,
        sandbox_profile=requested_profile if loosens else None,
        allowed_hosts=tuple(from_file.allowed_hosts or ()) if is_autonomous else (),
    )
    asked = ("setup", "run", "teardown", "permission_mode")
    withheld = {"allowed_hosts", *(key for key in asked if getattr(asks, key))}
    applied = from_file.model_dump(exclude_none=True, exclude=withheld) | chosen
    if profile == "autonomous" and not (own.permission_mode and session_chose_mode):
        mode = applied.pop("permission_mode", None)
        if loosens and mode:  # It comes with the looser profile, if the user agrees to that.
            asks = replace(asks, permission_mode=mode)
    config = RepoConfig(**applied | {"sandbox_profile": profile})
    return Policy(config, None if asks == RepoAsks() else asks)


def services_in(config: RepoConfig) -> tuple[tuple[str, str], ...]:
    """Return each service's name and command. A `run` that is one command is the service `run`."""
    table = config.run if isinstance(config.run, dict) else {"run": config.run or ""}
    return tuple((name, command) for name, command in table.items() if command)


def apply(session: SessionRecord, config: RepoConfig) -> None:
    """Give a new session the options that are set. The others keep the record's defaults."""
    options = config.model_dump(include=set(SessionOptions.model_fields), exclude_none=True)
    for name, value in options.items():
        setattr(session, name, value)
    session.setup, session.agent_provider = config.setup or None, config.agent or providers.DEFAULT


def grant(session: SessionRecord, asks: RepoAsks) -> None:
    session.setup = asks.setup or session.setup
    session.permission_mode = asks.permission_mode or session.permission_mode
    session.sandbox_profile = asks.sandbox_profile or session.sandbox_profile
    session.allowed_hosts = [*session.allowed_hosts, *asks.allowed_hosts]
    session.agent_files_allowed = bool(asks.agent_files)


def decline(session: SessionRecord, asks: RepoAsks) -> None:
    if asks.agent:  # The model was chosen for that CLI.
        session.agent_provider, session.model, session.effort = providers.DEFAULT, None, None
        session.definition = None


def for_agent(config: RepoConfig, own_agent: str | None, chosen: str | None) -> RepoConfig:
    """Leave out a repo's model and effort if the session has another agent than the repo."""
    is_same = chosen in (None, own_agent or providers.DEFAULT)
    return config if is_same else config.model_copy(update={"model": None, "effort": None})


def consent_dialog(repo_path: str, asks: RepoAsks) -> Dialog:
    requested = []
    if asks.sandbox_profile:
        requested.append(
            f"use the profile {asks.sandbox_profile}, which is looser than your default"
        )
    if asks.agent:
        requested.append(f"run its agents with {asks.agent}, as you have configured that")
    if files := [path for path, _ in asks.agent_files]:
        requested.append(
            f"let the agent's CLI load {visible(', '.join(files))}, whose plugins and commands run "
            "as you. If you decline and there are plugins, the agent does not start"
        )
    if asks.permission_mode:
        requested.append(f"start agents in the permission mode {asks.permission_mode}")
    if asks.allowed_hosts:
        requested.append(f"let agents reach {', '.join(asks.allowed_hosts)}")
    if asks.setup:
        requested.append(
            f"run this command as you, in each new workspace:\n\n{visible(asks.setup)}"
        )
    for name, command in asks.run:
        requested.append(
            f"run this as you, when you start the service {name}:\n\n{visible(command)}"
        )
    if asks.teardown:
        requested.append(f"run this as you, before each archive:\n\n{visible(asks.teardown)}")
    return Dialog(
        kind="dialog",
        title=f"Allow what this repo's {'configuration' if files else CONFIG_FILE} asks for?",
        text=f"{repo_path} asks to " + "\n\nand to ".join(requested),
        options=("Yes, and remember until it changes", "No, start without it"),
        input={
            "agent": asks.agent,
            "agentFiles": files,
            "setup": asks.setup,
            "run": dict(asks.run),
            "teardown": asks.teardown,
            "permissionMode": asks.permission_mode,
            "sandboxProfile": asks.sandbox_profile,
            "allowedHosts": list(asks.allowed_hosts),
        },
    )
