import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from shepherd import build_hooks_fragment
from shepherd.providers.claude.overlay import build_overlay

EVENTS = [
    "PostToolUse", "PostToolUseFailure", "Notification", "SessionStart",
    "Stop", "SessionEnd", "SubagentStart", "SubagentStop",
]  # fmt: skip


def test_the_fragment_has_eight_hooks_each_with_its_own_copy():
    fragment = build_hooks_fragment(base_url="http://host:1/", session_id="a/b c", token="secret")

    hook = {
        "type": "http",
        "url": "http://host:1/api/sessions/a%2Fb%20c/hooks",
        "timeout": 5,
        "headers": {"Authorization": "Bearer $SHEPHERD_TOKEN"},
        "allowedEnvVars": ["SHEPHERD_TOKEN"],
    }
    assert list(fragment.items()) == [(e, [{"matcher": "*", "hooks": [hook]}]) for e in EVENTS]
    fragment["Stop"][0]["hooks"][0]["allowedEnvVars"].clear()
    assert fragment["SessionEnd"][0]["hooks"] == [hook]


def test_without_a_token_there_is_no_header():
    fragment = build_hooks_fragment(base_url="http://h", session_id="s", token=None)
    assert list(fragment["Stop"][0]["hooks"][0]) == ["type", "url", "timeout"]


@given(st.text())
def test_the_tokens_value_makes_no_difference(token):
    where = {"base_url": "http://h", "session_id": "s", "version": (2, 1, 358)}
    assert build_overlay(token=token, **where) == build_overlay(token="other", **where)


def test_a_launch_adds_only_the_events_that_its_version_knows():
    where = {"base_url": "http://h", "session_id": "s", "token": ""}
    fragment = build_hooks_fragment(**where)
    new, old = (build_overlay(version=v, **where)["hooks"] for v in ((2, 1, 337), (2, 1, 332)))

    assert set(new) - set(old) == {"Interrupt"}
    assert all(new[event][0] == fragment[event][0] for event in EVENTS)


def test_importing_it_does_not_import_the_server():
    code = "import sys; from shepherd import build_hooks_fragment; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"fastapi", "httpx", "pydantic", "sqlite3", "uvicorn"}
