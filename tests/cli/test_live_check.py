"""`doctor --live`, where the user's settings are those of the test's scratch home."""

import json
import threading

import pytest

from shepherd.demo.scripted_model import ScriptedModel

pytestmark = pytest.mark.unforked


def live_results(stage, code):
    printed = stage.cli("doctor", "--live", "--json", code=code)
    findings = json.JSONDecoder().raw_decode(printed)[0]
    first = [finding["check"] for finding in findings].index("login")
    return {
        finding["check"]: (finding["result"], finding["detail"]) for finding in findings[first:]
    }


def test_it_tries_everything_without_calling_the_users_model_and_leaves_nothing(stage):
    with ScriptedModel() as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.05,), daemon=True).start()
        stage.user_settings(env={"ANTHROPIC_BASE_URL": gateway.url})
        refs = stage.git(stage.repo, "for-each-ref")
        results = live_results(stage, code=0)
        gateway.shutdown()

    steps = ["login", "workspace", "start", "message", "events", "interrupt", "clean-up"]
    assert {step: result for step, (result, _) in results.items()} == dict.fromkeys(steps, "ok")
    paths = [request["path"] for request in (*gateway.requests, *stage.model.requests)]
    assert [path for path in paths if "messages" in path] == []
    assert stage.git(stage.repo, "for-each-ref") == refs
    assert len(stage.git(stage.repo, "worktree", "list").splitlines()) == 1
    assert list((stage.folder / "tmp").glob("shepherd-doctor-*")) == []
    assert list(stage.claude_config.glob("projects/*doctor*")) == []


@pytest.mark.extended
def test_it_says_that_the_user_is_logged_out_and_what_claude_code_asks(stage):
    del stage.env["ANTHROPIC_API_KEY"]
    stage.repo = stage.make_repo("untrusted", {"README.md": "Hello\n"})

    results = live_results(stage, code=1)

    assert results["login"] == ("failed", "Claude Code is not logged in. Run `claude auth login`.")
    assert results["start"][0] == "failed"
    assert "Run `claude` in this repo" in results["start"][1]
    assert stage.git(stage.repo, "branch", "--list", "shepherd/*") == ""
