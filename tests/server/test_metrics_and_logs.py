"""What an operator watches the server by: its metrics and its log."""

import re
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from shepherd.cli.background import MAX_OUTPUT_BYTES
from shepherd.domain.tokens import new_token
from shepherd.server.logs import MAX_FILE_BYTES
from tests.harness import ROOT

LOGS_SECRETS = """
import logging, sys, threading, warnings
from shepherd.server import logs
from shepherd.home import Home
from shepherd.settings import load_settings

home, text = Home.find(), sys.stdin.read()
logs.set_up(home, load_settings(home))
logging.warning("%s", "filler " * 50_000)
logging.warning("plain %s", text)
warnings.warn(f"warned {text}")
thread = threading.Thread(target=lambda: exec("raise OSError(f'threaded {text}')"))
thread.start()
thread.join()
raise RuntimeError(f"raised {text}")
"""


def test_metrics_follow_the_sessions_and_need_the_token(shepherd):
    busy, _ = (shepherd.client.create_external_session(name) for name in ("private-name", "other"))
    shepherd.post_hook(busy, "UserPromptSubmit", prompt="Go")
    shepherd.post_hook(busy, "PermissionRequest", tool_name="Bash", tool_input={"command": "ls"})

    response = shepherd.http("GET", "/metrics")

    families = text_string_to_metric_families(response.text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert found["shepherd_sessions", "blocked"] == found["shepherd_sessions", "idle"] == 1
    assert found["shepherd_sessions", "running"] == 0
    assert found["shepherd_open_requests", "permission"] == 1
    assert found["shepherd_hook_events_total",] == 2
    assert "private-name" not in response.text
    manual = (ROOT / "docs/upkeep.md").read_text()
    assert {name for name, *_ in found} == set(re.findall(r"`((?:shepherd|process)_\w+)`", manual))
    for token in (None, busy["token"]):
        assert shepherd.http("GET", "/metrics", token=token).status_code == 401


def test_the_log_rotates_and_holds_no_secret_however_one_gets_there(stage):
    stage.home.create()
    stage.home.config_file.write_text('gitea_token = "0123abcd0123abcd"\n')
    for suffix in ("", ".1", ".2"):
        (stage.home.path / f"server.log{suffix}").write_text(suffix or "." * MAX_FILE_BYTES)
    env = {
        "SHEPHERD_TOKEN": "chosen-by-the-user",
        "SHEPHERD_WEBHOOK_URL": "https://hooks.example/services/T0/B0/hidden-part?auth=also-hidden",
        "ANTHROPIC_AUTH_TOKEN": "a-gateways-key",
        "ANTHROPIC_CUSTOM_HEADERS": "X-One: first-header\nX-Two: second-header",
    }
    quoted = {
        "chosen-by-the-user": "{}",
        "0123abcd0123abcd": "token {}",
        "hidden-part": "POST /services/T0/B0/{}",
        "also-hidden": "https://hooks.example/services/T0/B0/hidden-part?auth={}&title=x",
        "a-gateways-key": "b'{}'",
        "second-header": "{}",
        new_token(): "{}",
        "sk-ant-oat01-of-another-account": "{}",
        "gho_from0the0gh0command": "{}",
        "in-a-remote": "https://user:{}@forge.example/repo.git",
        "Zm9yLXNpZ25pbmctaW4tMQ": "http://127.0.0.1:7330/#code={}",
        "Zm9yLXNpZ25pbmctaW4tMg": '{{"code":"{}"}}',
    }
    text = " ".join(around.format(secret) for secret, around in quoted.items()) + " \x1b[2J"

    done = subprocess.run(
        [sys.executable, "-c", LOGS_SECRETS],
        env=stage.env | env,
        input=text,
        capture_output=True,
        text=True,
        check=False,
    )

    files = sorted(stage.home.path.glob("server.log*"))
    assert [file.name for file in files] == ["server.log", "server.log.1", "server.log.2"]
    assert (files[0].stat().st_size < 30_000, files[2].read_text()) == (True, ".1")
    written = files[0].read_text()
    assert all(f"{way} [secret]" in written for way in ("plain", "warned", "threaded", "raised"))
    assert [secret for secret in (*quoted, "\x1b") if secret in written] == []
    assert done.stderr == f"shepherd: The server failed. Look in {stage.home.log_file}.\n"

    stage.home.log_file.unlink()
    (stage.home.path / "server.out").write_bytes(bytes(MAX_OUTPUT_BYTES + 1))
    assert "not valid" in stage.cli("ls", env={"SHEPHERD_PORT": "none"}, code=1)
    assert (stage.home.path / "server.out").stat().st_size < 1_000
