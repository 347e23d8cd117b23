"""Settings that silence hooks never open a build queue's gate, and never go unnoticed."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.managed_settings import with_managed_settings
from tests.queue_calls import queue_write

SILENCERS = {
    "allowedHttpHookUrls": ["https://hooks.example.invalid/*"],
    "httpHookAllowedEnvVars": ["OTHER"],
    "allowManagedHooksOnly": True,
    "disableAllHooks": True,
}


def silence(stage, setting):
    """Put the setting where a real person has it. The managed one needs a new server."""
    settings = {setting: SILENCERS[setting]}
    if setting == "allowManagedHooksOnly":
        with_managed_settings(stage, {"managed-settings.d/10-hooks.json": settings})
    elif setting == "disableAllHooks":
        (stage.repo / ".claude").mkdir(exist_ok=True)
        (stage.repo / ".claude/settings.local.json").write_text(json.dumps(settings))
    else:
        stage.user_settings(**settings)
    return stage


def start_gated(shepherd, *steps, **options):
    return shepherd.start(
        *steps, build_queue_enabled=True, permission_mode="acceptEdits", **options
    )


def made(session):
    return Path(session["worktreePath"], "made").exists()


def refusal(shepherd, session):
    """Return why the agent was not started, and fail at once if it was."""
    eventually(lambda: shepherd.status(session) not in ("running/starting", "running/working"))
    ended = shepherd.fresh(session)
    assert (ended["reason"], made(session)) == ("exited", False)
    return eventually(lambda: shepherd.fresh(session)["statusNote"])


@pytest.mark.parametrize("setting", SILENCERS)
def test_a_gated_agent_gets_no_prompt_unless_its_hooks_arrive(stage, setting):
    shepherd = silence(stage, setting).serve()

    session = start_gated(shepherd, bash("touch made"))

    assert setting in refusal(shepherd, session)
    assert not shepherd.model.requests


def test_hooks_are_proved_inside_the_sandbox_too(shepherd):
    settings = json.dumps({"allowedHttpHookUrls": []})
    repo = shepherd.make_repo("strict", {".claude/settings.json": settings})

    session = shepherd.start_in(
        "autonomous", bash("touch made"), repo=repo, build_queue_enabled=True
    )

    assert "allowedHttpHookUrls" in refusal(shepherd, session)


def test_hooks_are_proved_again_at_each_resume_and_restore(shepherd):
    session = start_gated(shepherd, queue_write("One"))
    conversation = shepherd.reaches(session, "done/finished")["claudeSessionId"]
    assert [len(shepherd.events(session, name)) for name in ("SessionStart", "SessionEnd")] == [
        1,
        0,
    ]
    shepherd.deliver(session, "/exit")
    shepherd.reaches(session, "done/exited")

    silence(shepherd, "httpHookAllowedEnvVars")
    shepherd.client.resume(session["id"])
    assert "httpHookAllowedEnvVars" in refusal(shepherd, session)

    shepherd.client.archive(session["id"])
    silence(shepherd, "allowedHttpHookUrls")
    shepherd.client.restore(session["id"])
    assert "allowedHttpHookUrls" in refusal(shepherd, session)

    shepherd.user_settings(allowedHttpHookUrls=["http://127.0.0.1:*"])  # The remedy that it names.
    shepherd.client.resume(session["id"])
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == conversation


@pytest.mark.parametrize("setting", ["allowedHttpHookUrls", "disableAllHooks"])
def test_a_setting_that_appears_while_the_agent_runs_does_not_open_the_gate(shepherd, setting):
    session = start_gated(shepherd)
    shepherd.reaches(session, "idle/ready")

    def has_reloaded():  # Vim mode shows that it has. It misses a change just after its start.
        if "-- INSERT --" in shepherd.screen(session):
            return True
        shepherd.user_settings(**{setting: SILENCERS[setting]}, editorMode="vim")
        with suppress(AssertionError):
            eventually(lambda: "-- INSERT --" in shepherd.screen(session), timeout_s=10)
        return False

    eventually(has_reloaded)

    shepherd.client.send(session["id"], script(bash("touch made"), {"say": "All tried."}))

    shepherd.shows(session, "● All tried.")
    assert not made(session)


def test_an_untrusted_repos_hooks_wait_for_trust_and_a_message_waits_for_the_agent(shepherd):
    ran = shepherd.folder / "ran"
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}"}]}
    settings = json.dumps({"hooks": {"SessionStart": [hook]}})
    repo = shepherd.make_repo("new", {".claude/settings.json": settings})
    assert "left out of the test" in hooks_finding(shepherd, repo)["detail"]

    session = start_gated(shepherd, repo=repo)
    shepherd.client.send(session["id"], "Remember the medlar.")
    request = shepherd.request_of(session)
    assert not ran.exists()
    shepherd.client.answer(request["id"], "allow")

    shepherd.reaches(session, "done/finished")
    assert shepherd.prompts(session) == ["Remember the medlar."]


@pytest.mark.parametrize("setting", SILENCERS)
@pytest.mark.extended(unless=["disableAllHooks"])
def test_without_a_gate_the_status_note_says_that_hooks_are_not_arriving(stage, setting):
    shepherd = silence(stage, setting).serve()

    session = shepherd.start(bash("touch made"))

    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    assert "Status comes from polling" in shepherd.reaches(session, "done/finished")["statusNote"]


def hooks_finding(stage, cwd=None):
    findings = json.loads(stage.cli("doctor", "--json", cwd=cwd))
    return next(finding for finding in findings if finding["check"] == "hooks")


@pytest.mark.parametrize("setting", SILENCERS)
def test_doctor_tests_hooks_with_the_real_cli(stage, setting):
    silence(stage, setting)
    if stage.server_prefix:  # Only what runs under it sees the managed settings.
        wrapper = stage.folder / "claude"
        argv = " ".join([*stage.server_prefix, stage.env["SHEPHERD_CLAUDE"]])
        wrapper.write_text(f'#!/bin/sh\nexec {argv} "$@"\n')
        wrapper.chmod(0o755)
        stage.env["SHEPHERD_CLAUDE"] = str(wrapper)
    worktree = stage.folder / "linked"
    stage.git(stage.repo, "worktree", "add", "--quiet", str(worktree))

    finding = hooks_finding(stage, worktree)

    assert finding["result"] == "warning"
    assert setting in finding["detail"]
    assert not stage.model.requests


def test_doctor_needs_no_key_and_no_repo_to_show_that_hooks_arrive(stage):
    del stage.env["ANTHROPIC_API_KEY"]

    finding = hooks_finding(stage, stage.folder / "tmp")

    assert (finding["result"], finding["detail"]) == ("ok", "a test hook arrived from Claude Code")
