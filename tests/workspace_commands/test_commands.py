"""Single commands, the shell, and finding the folder."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from websockets.sync.client import connect

from shepherd import ApiError
from shepherd.demo.stage import DUMMY_KEY
from shepherd.domain.tokens import new_token, redact_so_far
from tests.harness import command_lines, eventually, git_hook


def type_into_shell(shepherd, session, line, awaited):
    """Return what the shell's terminal showed up to the awaited text."""
    shepherd.client.start_shell(session["id"])
    url = f"ws{shepherd.client.url.removeprefix('http')}/pty/{session['id']}?shell=1"
    with connect(url, additional_headers=shepherd.client.headers, proxy=None) as socket:
        shown = socket.recv(60)
        socket.send(f"{line}\r")
        while awaited.encode() not in shown:
            shown += socket.recv(60)
    return shown.decode()


def assert_output_is_streamed(shepherd, session):
    client, shown = shepherd.client, []

    def let_it_go_on(text):
        if not shown:
            client.exec(session["id"], "touch go.log")
        shown.append(text)

    waits = "echo first; until [ -e go.log ]; do sleep 0.1; done"
    command = f"{waits}; yes é | head -n 500000; printf '\\342\\200\\250 sh'; exit 5"
    assert client.exec_streaming(session["id"], command, let_it_go_on) == 5
    assert "".join(shown) == "first\n" + "é\n" * 500_000 + "\u2028 sh"

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.exec_streaming(session["id"], "echo first; sleep 986", interrupt)
    eventually(lambda: [line for line in command_lines() if line.endswith("sleep 986")], equals=[])


@pytest.mark.parametrize("token", [new_token(), "a-chosen-token"], ids=["generated", "chosen"])
def test_a_token_is_redacted_wherever_the_output_is_cut(token):
    data = f"a {token} b\n".encode()
    for cut in range(len(data)):
        first, held = redact_so_far(data[:cut], "a-chosen-token")
        second, held = redact_so_far(held + data[cut:], "a-chosen-token")
        assert (first + second, held) == (b"a [token] b\n", b"")


@pytest.mark.parametrize("profile", ["trusted", "standard", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_a_command_and_the_shell_run_under_the_sessions_profile(shepherd, yard, profile):
    yard.commit({"app/a.txt": "a\n"})
    yard.configure(setup="echo $SHEPHERD_WORKSPACE_PORT > port.log")
    session = shepherd.reaches(shepherd.start_in(profile, repo=yard.repo / "app"), "idle/ready")
    top, outside = Path(session["worktreePath"]), shepherd.folder / "outside"

    probe = f"pwd; cat ../port.log; echo $SHEPHERD_WORKSPACE_PORT >&2; touch {outside} 2>&-; exit 3"
    ran = shepherd.client.exec(session["name"], probe)

    assert ran == {"exitCode": 3, "output": "{}/app\n{port}\n{port}\n".format(top, **session)}
    assert outside.exists() == (profile == "trusted")
    has_key = DUMMY_KEY in shepherd.client.exec(session["id"], "env")["output"]
    assert has_key == (profile == "trusted")

    type_into_shell(shepherd, session, "kept=$((6 * 7)); sleep 600 & echo started$?", "started0")
    with ThreadPoolExecutor() as pool:
        pool.submit(
            shepherd.client.exec, session["id"], f"touch began.log; sleep {session['port']}"
        )
        eventually((top / "app/began.log").exists)
        shepherd.crash()
    shepherd.serve()
    eventually(lambda: [p for p in command_lines() if p == f"sleep {session['port']}"], equals=[])
    shown = type_into_shell(shepherd, session, "echo $kept $(cat a.txt); jobs", "Running")
    assert "42 a" in shown

    shepherd.client.archive(session["id"])
    eventually(lambda: [p for p in shepherd.own_processes() if p.pid != shepherd.server.pid], [])
    with pytest.raises(ApiError, match="is archived"):
        shepherd.client.exec(session["id"], "true")
    with pytest.raises(ApiError, match="is archived"):
        shepherd.client.exec_streaming(session["id"], "true", print)


def test_the_command_line_finds_the_folder_and_passes_words_and_exit_codes(shepherd):
    trusted, confined = shepherd.start(name="ann"), shepherd.start_in("standard", name="bob")
    git_hook(editor := shepherd.folder / "my editor", 'echo "opened $1"')
    visual = {"VISUAL": str(editor)}

    assert trusted["port"] != confined["port"]
    assert shepherd.cli("path", "ann") == f"{trusted['worktreePath']}\n"
    assert shepherd.cli("edit", "ann", env=visual) == f"opened {trusted['worktreePath']}\n"
    assert "leave its sandbox" in shepherd.cli("edit", "bob", env=visual, code=1)
    assert "opened" in shepherd.cli("edit", "bob", "--yes", env=visual)
    assert "not on PATH" in shepherd.cli("edit", "ann", "--editor", "nowhere -w", code=1)
    assert shepherd.cli("exec", "ann", "printf", "%s|", "a b", "$HOME", "-h") == "a b|$HOME|-h|"
    assert shepherd.cli("exec", "bob", "--", "echo a | tr a b; exit 7", code=7) == "b\n"
    said = shepherd.cli("exec", "--timeout", "1", "ann", "echo so far; sleep 987", code=124)
    assert said.startswith("so far\n")
    assert "taking over 1 s" in said
    assert "before the session" in shepherd.cli("exec", "ann", "--timeout", "1", "true", code=1)
    assert not [p for p in shepherd.own_processes() if "987" in p.cmdline()]
    assert_output_is_streamed(shepherd, confined)
    assert "takes a terminal" in shepherd.cli("shell", "ann", code=1)
    assert json.loads(shepherd.cli("preview", "ann", "--json")) == []
