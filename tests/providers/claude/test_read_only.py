import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepherd.providers.claude.read_only import is_harmless, is_read_only_command


@pytest.mark.parametrize(
    "command",
    [
        "ls -la src/*.py",
        "grep -rn 'a > b; $(x)' . 2>/dev/null | head -20",
        "cd src && git log --oneline -5; git diff HEAD~1",
        'find . -name "*.py" -type f',
    ],
)
def test_looking_around_is_allowed(command):
    assert is_read_only_command(command)


@pytest.mark.parametrize(
    "command",
    [
        "touch x", "echo a > x", "cat <(touch x)", "echo $(touch x)", 'echo "`touch x`"',
        "ls & touch x", "ls\ntouch x", "find . -delete", "find . -de'l'ete", "find *",
        "git diff --out=x", "git -c a=b log", "git grep -nOtouch a", "git commit",
        "rg --pre touch a", "X=1 ls", "./ls", "ls 2>/dev/nullx",
        "ls 2>&1x", "echo {a,b}", "ls " + "x" * 5_000 + "; touch x",
    ],
)  # fmt: skip
def test_what_could_write_is_refused(command):
    assert not is_read_only_command(command)


def test_an_unknown_tool_is_refused():
    assert is_harmless("Read", {})
    assert not is_harmless("mcp__other__read", {})
    assert not is_harmless("Agent", {"isolation": "worktree"})


PIECES = [
    "ls",
    "echo",
    "find",
    "touch x",
    " ",
    " ",
    ";",
    "|",
    "&",
    "'",
    '"',
    ">x",
    "$(",
    ")",
    "\\",
    "\n",
    "#",
    "`",
    "*",
    "-delete",
    "2>&1",
]


@settings(max_examples=400)
@given(st.sampled_from(PIECES[:3]), st.lists(st.sampled_from(PIECES), max_size=7))
def test_bash_changes_nothing_with_a_command_that_is_allowed(tmp_path_factory, program, pieces):
    command = f"{program} {''.join(pieces)}"
    if is_read_only_command(command):
        folder = tmp_path_factory.mktemp("bash")
        (folder / "-delete").touch()
        subprocess.run(
            ["bash", "-c", command], cwd=folder, input=b"", capture_output=True, check=False
        )
        assert [path.name for path in folder.iterdir()] == ["-delete"]
