"""Changing some of a repo's values leaves the others alone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from shepherd import ApiError


def test_commands_that_run_at_once_keep_each_others_keys(shepherd):
    keys = ["setup", "test", "model", "reviewModel", "remote", "intakeLabel"]

    with ThreadPoolExecutor(len(keys)) as pool:
        list(pool.map(lambda key: shepherd.cli("repo-config", f"{key}=set"), keys))

    values = shepherd.client.repo_config(shepherd.repo)
    assert [values[key] for key in keys] == ["set"] * len(keys)


def test_none_removes_a_value_and_a_bad_change_writes_nothing(shepherd):
    client, repo = shepherd.client, shepherd.repo
    client.set_repo_config(repo, {"test": "make", "model": "opus", "landPush": True})

    values = client.update_repo_config(repo, {"model": None, "landPush": False})

    assert (values["test"], values["model"], values["landPush"]) == ("make", None, False)
    with pytest.raises(ApiError, match="maxAgents"):
        client.update_repo_config(repo, {"test": "other", "maxAgents": 0})
    assert "sandboxProfile" in shepherd.cli("repo-config", "sandbox_profil=", code=1)
    assert client.repo_config(repo) == values
