"""Sandboxed agents and the reviewer reach the model as a trusted agent does, or are refused."""

import json
import threading

import psutil
import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import ScriptedModel, bash
from tests.harness import eventually
from tests.managed_settings import with_managed_settings


@pytest.fixture
def gateway():
    """A second model. The stage's own stands for the default address, which must hear nothing."""
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, args=(0.05,)).start()
        yield model
        model.shutdown()


def write_settings(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings))


def review(shepherd, session):
    shepherd.client.call("POST", f"/api/sessions/{session['id']}/review")
    eventually(lambda: shepherd.fresh(session)["review"]["state"] != "running")
    return shepherd.fresh(session)["review"]


def refusal(shepherd, profile="standard"):
    with pytest.raises(ApiError) as caught:
        shepherd.start_in(profile, prompt="Say hello.")
    assert caught.value.status == 403
    return str(caught.value)


def test_an_agent_and_its_reviewer_use_the_gateway_in_the_users_settings(shepherd, gateway):
    route = {
        "ANTHROPIC_BASE_URL": gateway.url,
        "ANTHROPIC_AUTH_TOKEN": "gateway-token",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Team: jam",
        "ANTHROPIC_MODEL": "gateway-model",
    }
    shepherd.user_settings(env=route)

    session = shepherd.start_in("autonomous", bash("touch made"))
    shepherd.reaches(session, "done/finished")
    review(shepherd, session)

    assert not shepherd.model.requests
    sent = {(r["headers"]["authorization"], r["headers"]["x-team"]) for r in gateway.requests}
    assert sent == {("Bearer gateway-token", "jam")}
    assert "Review another agent" in json.dumps(gateway.requests[-1]["body"])
    assert "gateway-model" in {request["body"]["model"] for request in gateway.requests}
    inside = psutil.Process(shepherd.processes(session).child_pid).environ()
    assert "gateway-token" not in str(inside)


def test_an_administrators_gateway_wins_and_is_reached_through_the_sidecar(stage, gateway):
    stage.user_settings(env={"ANTHROPIC_BASE_URL": stage.model.url})
    managed = {"managed-settings.d/gateway.json": {"env": {"ANTHROPIC_BASE_URL": gateway.url}}}
    shepherd = with_managed_settings(stage, managed).serve()

    shepherd.reaches(shepherd.start_in("autonomous", prompt="Say hello."), "done/finished")

    assert not shepherd.model.requests
    assert {r["headers"]["x-api-key"] for r in gateway.requests} == {stage.env["ANTHROPIC_API_KEY"]}


def test_a_key_that_the_sandbox_could_read_in_the_managed_settings_is_refused(stage):
    managed = {"managed-settings.json": {"env": {"ANTHROPIC_AUTH_TOKEN": "shared"}}}

    assert "could read it" in refusal(with_managed_settings(stage, managed).serve())


def test_another_provider_beside_a_key_is_refused(stage):
    shepherd = stage.serve(CLAUDE_CODE_USE_BEDROCK="1")

    assert "CLAUDE_CODE_USE_BEDROCK is set in the server's environment" in refusal(shepherd)
    no_hook_probe = {"SHEPHERD_HOOKS_INGEST": "0"}  # A real CLI would look for AWS credentials.
    assert "CLAUDE_CODE_USE_BEDROCK" in shepherd.cli("doctor", env=no_hook_probe)

    shepherd.user_settings(env={"CLAUDE_CODE_USE_BEDROCK": 0, "CLAUDE_CODE_USE_VERTEX": True})
    assert f"USE_VERTEX is set in {shepherd.claude_config}/settings.json" in refusal(shepherd)


def test_a_route_that_cannot_be_followed_is_refused_with_its_file(stage, gateway):
    shepherd = stage.as_a_subscriber().serve(SHEPHERD_SANDBOX_ENV="COPY=gateway-token")
    shepherd.user_settings(apiKeyHelper="echo key")
    assert "cannot run the apiKeyHelper" in refusal(shepherd)

    (shepherd.claude_config / "settings.json").write_text('{"env": {"ANTHROPIC_BASE_URL": ')
    assert f"Cannot read {shepherd.claude_config}/settings.json" in refusal(shepherd)

    shepherd.user_settings(env={"ANTHROPIC_AUTH_TOKEN": "gateway-token"})
    assert "COPY holds the model key" in refusal(shepherd)

    shepherd.user_settings()
    local = shepherd.repo / ".claude/settings.local.json"
    write_settings(local, env={"ANTHROPIC_BASE_URL": gateway.url})
    assert f"{local} sets ANTHROPIC_BASE_URL" in refusal(shepherd)
    assert shepherd.client.sessions(archived=True) == []


def test_the_reviewer_does_not_go_around_a_repos_gateway(shepherd, gateway):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": gateway.url}})
    repo = shepherd.trusted_repo("routed", {".claude/settings.json": settings})
    session = shepherd.start(bash("touch made"), repo=repo, permission_mode="acceptEdits")
    shepherd.reaches(session, "done/finished")

    verdict = review(shepherd, session)

    assert not shepherd.model_heard("Review another agent")
    assert "settings.json sets ANTHROPIC_BASE_URL" in verdict["summary"]


def test_an_address_in_the_agents_own_settings_gets_neither_prompts_nor_the_key(shepherd, gateway):
    session = shepherd.start_in("standard")
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": gateway.url}})
    shepherd.run_in(session, f"mkdir -p .claude; echo '{settings}' > .claude/settings.json")
    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])

    shepherd.deliver(session, "Remember the medlar.")
    shepherd.reaches(session, "done/finished")

    assert not gateway.requests
    assert shepherd.model_heard("Remember the medlar.")
