"""Real agents on a machine with a proxy, a wrapper script or an administrator's MCP servers."""

import json
from pathlib import Path

import httpx
import psutil
import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import eventually
from tests.managed_settings import with_managed_settings
from tests.queue_calls import queue_write
from tests.sandbox.company_network import Authority, company_proxy
from tests.sandbox.test_model_route import refusal, review


def with_etc(stage, files):
    """Run the stage's next server with these files in /etc."""
    prefix = with_managed_settings(stage, {"managed-settings.json": {}}).server_prefix
    for name, text in files.items():
        (stage.folder / name).write_text(text)
        prefix += ["--ro-bind", str(stage.folder / name), f"/etc/{name}"]
    return stage


def test_sandboxed_agents_work_behind_a_proxy_and_never_see_its_password(stage, website, tmp_path):
    authority, site = Authority(stage.folder), website()
    stage.git(tmp_path, "clone", "--quiet", "--bare", str(stage.repo), "repo.git")
    stage.git(tmp_path / "repo.git", "update-server-info")
    host = f"site.test:{site.server_port}"
    command = (
        f"(git clone -q http://{host}/repo.git /tmp/copy; cat /tmp/copy/README.md; "
        'cat /etc/environment /proc/*/environ /proc/*/cmdline; head -1 "$NODE_EXTRA_CA_CERTS"'
        ") > seen.log 2>&1"
    )
    with company_proxy("https", tls=authority.serving) as proxy:
        settings = {"HTTPS_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": str(authority.file)}
        stage.user_settings(env=settings, permissions={"allow": ["Bash"]})
        etc = {"environment": f"HTTP_PROXY={proxy.url}\n", "nsswitch.conf": "hosts: files\n"}
        model = stage.model.url.replace("127.0.0.1", "model.test")
        shepherd = with_etc(stage, etc).serve(
            HTTP_PROXY=proxy.url, ANTHROPIC_BASE_URL=model, SHEPHERD_SANDBOX_ENV="HTTP_PROXY"
        )
        repo, look = shepherd.trusted_repo("curious", {"look.sh": command}), bash("sh look.sh")
        standard = shepherd.start_in("standard", look, repo=repo)
        autonomous = shepherd.start_in("autonomous", look, repo=repo, allowed_hosts=[host])

        for session in (standard, autonomous):
            shepherd.reaches(session, "done/finished")
            seen = Path(session["worktreePath"], "seen.log").read_text(errors="replace")
            assert seen.startswith("Hello\n"), seen
            assert "BEGIN CERTIFICATE" in seen
            assert "quince" not in seen
        assert set(proxy.asked) == {f"CONNECT {host}", f"CONNECT {model.removeprefix('http://')}"}

        inside = psutil.Process(shepherd.processes(standard).child_pid).environ()
        with httpx.Client(proxy=inside["ANTHROPIC_BASE_URL"], verify=False) as another_user:
            assert another_user.get(f"http://{host}/canary").status_code == 407


def test_a_build_queues_calls_never_go_to_the_proxy(stage):
    with company_proxy(password="") as proxy:
        stage.user_settings(env={"NO_PROXY": "user.test"})
        (stage.repo / ".claude").mkdir()
        local = {"env": {"NO_PROXY": "repo.test"}}
        (stage.repo / ".claude/settings.local.json").write_text(json.dumps(local))
        shepherd = stage.serve(HTTP_PROXY=proxy.url)
        session = shepherd.start(queue_write("Pick"), build_queue_enabled=True)

        assert shepherd.request_of(session)["kind"] == "queue"
        assert proxy.asked == []
    agent = psutil.Process(shepherd.processes(session).child_pid)
    assert '"no_proxy": "repo.test,127.0.0.1,localhost"' in " ".join(agent.cmdline())


def test_a_wrapper_script_works_or_says_why_not(stage):
    real, wrapper = stage.env["SHEPHERD_CLAUDE"], stage.folder / "claude"
    (Path(stage.env["HOME"]) / "company.sh").touch()

    def wrap(first_line):
        wrapper.write_text(f'#!/bin/sh\n{first_line}\nexec "{real}" "$@"\n')
        wrapper.chmod(0o755)

    wrap('. "$HOME/company.sh"')
    shepherd = stage.serve(SHEPHERD_CLAUDE=str(wrapper))
    assert "company.sh" in refusal(shepherd)
    wrap("export ANTHROPIC_AUTH_TOKEN=secret")
    assert "sets ANTHROPIC_AUTH_TOKEN" in refusal(shepherd)
    assert shepherd.client.sessions(archived=True) == []

    wrap("export TEAM=jam")
    session = shepherd.start_in("autonomous", prompt="Say hello.")
    shepherd.reaches(session, "done/finished")

    shepherd.client.archive(session["id"])
    wrap('[ "$1" = --version ] || { echo "Your licence has run out." >&2; exit 3; }')
    shepherd.client.restore(session["id"])
    eventually(
        lambda: shepherd.fresh(session)["statusNote"],
        equals="It exited with code 3. Its last output was: Your licence has run out.",
    )


def test_with_managed_mcp_servers_the_reviewer_works_and_a_build_queue_is_refused(stage):
    shepherd = with_managed_settings(stage, {"managed-mcp.json": {"mcpServers": {}}}).serve()

    with pytest.raises(ApiError, match=r"managed-mcp\.json allows only"):
        shepherd.start(prompt="Say hello.", build_queue_enabled=True)
    assert shepherd.client.sessions(archived=True) == []

    session = shepherd.start(bash("touch made"), permission_mode="acceptEdits")
    shepherd.reaches(session, "done/finished")
    review(shepherd, session)
    assert shepherd.model_heard("Review another agent")
