from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.responses import PermissionMode, SandboxProfile
from shepherd.workspaces.repo_config import resolve_policy
from shepherd.workspaces.schemas import RepoConfig

PROFILES = get_args(SandboxProfile)


def configs(owner):
    return st.builds(
        RepoConfig,
        setup=st.none() | st.just(owner),
        allowed_hosts=st.none() | st.just([owner]),
        sandbox_profile=st.none() | st.sampled_from(PROFILES),
        permission_mode=st.none() | st.sampled_from(get_args(PermissionMode)),
    )


@given(configs("user"), configs("repo"), st.sampled_from(PROFILES))
def test_without_consent_a_repos_file_loosens_nothing(own, file, default):
    config, _ = resolve_policy(own, file, default)

    assert config.model_dump(include=own.model_dump(exclude_none=True).keys()) == own.model_dump(
        exclude_none=True
    )
    assert own.sandbox_profile or PROFILES.index(config.sandbox_profile) >= PROFILES.index(default)
    assert config.allowed_hosts != ["repo"]
    assert (config.setup, config.sandbox_profile) != ("repo", "trusted")
    if not own.permission_mode and config.sandbox_profile != "autonomous":
        assert config.permission_mode in (None, "manual", "default", "plan")


@given(configs("user"), configs("repo"), st.sampled_from(PROFILES))
def test_a_repos_permission_mode_applies_to_all_but_autonomous_agents(own, file, default):
    config, asks = resolve_policy(own, file, default, session_chose_mode=False)

    if config.sandbox_profile == "autonomous":
        assert config.permission_mode is None
    profile_once_agreed = (asks and asks.sandbox_profile) or config.sandbox_profile
    mode_once_agreed = (asks and asks.permission_mode) or config.permission_mode
    repos_mode = own.permission_mode or file.permission_mode
    assert mode_once_agreed == (None if profile_once_agreed == "autonomous" else repos_mode)
