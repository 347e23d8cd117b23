import pytest


@pytest.mark.parametrize("route", ["/api/sessions", "/api/backlog", "/api/backlog/checklist"])
def test_the_command_lines_words_are_refused_and_other_keys_are_listed(shepherd, route):
    shepherd.client.pause_backlog()
    body = {"repoPath": str(shepherd.repo), "prompt": "Hello"}
    body |= {"text": "- Hello"} if route.endswith("checklist") else {}

    for key, value, field in [
        ("sandbox", True, "sandboxProfile"),
        ("profile", "autonomous", "sandboxProfile"),
        ("build_queue", True, "buildQueueEnabled"),
        ("budget", 5, "budgetUsd"),
    ]:
        refused = shepherd.http("POST", route, json=body | {key: value})
        assert refused.status_code == 400
        assert f"`{key}` is not a known field. Use `{field}`" in refused.json()["error"]
    assert (shepherd.client.sessions(), shepherd.client.tasks()) == ([], [])

    made = shepherd.http("POST", route, json=body | {"colour": "red", "setup": "exit 1"})
    assert (made.status_code, made.json()["ignoredFields"]) == (201, ["colour", "setup"])
    assert "ignoredFields" not in shepherd.http("POST", route, json=body).json()
