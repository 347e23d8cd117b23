import os
from pathlib import Path

import pytest

from shepherd.client import ApiError
from tests.harness import eventually
from tests.shipyard import LINES, write

ODD = 'a "b"\n\t*é\\.txt'


def by_path(diff):
    return {file["path"]: file for file in diff["files"]}


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_a_diff_has_all_that_changed_whatever_its_kind(shepherd, yard, profile):
    yard.commit({"old.py": LINES, "gone.txt": "x\n", "run.sh": "ls\n", "link": "a\n", "d/f": "f\n"})
    session = shepherd.start_in(profile)
    folder = Path(session["worktreePath"])
    assert yard.client.diff(session["id"])["files"] == []
    yard.commit({"committed.txt": "one\n"}, folder=session)
    yard.commit({"on-the-base.txt": "not the agent's\n"})
    write(session, {"old.py": None, "new.py": LINES + "more\n", "gone.txt": None, "link": None})
    write(session, {"README.md": "Hello\ndiff --git a/x b/x\n", ODD: "odd\n", "ignored.log": "x"})
    write(session, {"picture.png": b"\x89PNG\0\1", "huge.txt": "words\n" * 500_000, "d/f": None})
    write(session, {"long.txt": "words\n" * 50_000, os.fsdecode(b"latin-\xe9"): b"caf\xe9\n"})
    write(session, {"huge.bin": b"\0" * 3_000_000})
    (folder / "d").rmdir()
    write(session, {"d": "a file now\n"})
    (folder / "run.sh").chmod(0o755)
    (folder / "link").symlink_to("/etc/passwd")
    shepherd.git(folder, "init", "--quiet", "inner")

    diff = yard.client.diff(session["id"])

    files = by_path(diff)
    assert {path: (f["status"], f["additions"], f["deletions"]) for path, f in files.items()} == {
        "README.md": ("modified", 1, 0),
        ODD: ("added", 1, 0),
        "committed.txt": ("added", 1, 0),
        "d": ("added", 1, 0),
        "d/f": ("deleted", 0, 1),
        "gone.txt": ("deleted", 0, 1),
        "huge.bin": ("added", 0, 0),
        "huge.txt": ("added", 0, 0),
        "latin-\\xe9": ("added", 1, 0),
        "link": ("modified", 1, 1),
        "long.txt": ("added", 50_000, 0),
        "new.py": ("renamed", 1, 0),
        "picture.png": ("added", 0, 0),
        "run.sh": ("modified", 0, 0),
    }
    assert files["README.md"]["patch"] == "@@ -1 +1,2 @@\n Hello\n+diff --git a/x b/x\n"
    assert (files["new.py"]["oldPath"], files["run.sh"]["newMode"]) == ("old.py", "100755")
    assert "+/etc/passwd" in files["link"]["patch"]
    assert [path for path, f in files.items() if f["binary"]] == ["huge.bin", "picture.png"]
    assert [path for path, f in files.items() if f["truncated"]] == ["huge.txt", "long.txt"]
    assert diff["truncated"]
    assert "other repos" in diff["note"]
    [whole] = yard.client.diff(session["id"], head=diff["head"], path="huge.txt")["files"]
    assert (whole["additions"], whole["truncated"]) == (500_000, False)
    assert yard.client.diff(session["id"], path="new.py")["files"] == [files["new.py"]]
    assert yard.client.diff(session["id"])["head"] == diff["head"]
    yard.client.archive(session["id"])
    assert yard.client.diff(session["id"])["files"] == diff["files"]


def test_a_second_look_shows_only_the_agents_new_changes_and_comments_reach_it(shepherd, yard):
    yard.commit({"app.py": LINES})
    session = shepherd.start(name="worker")
    write(session, {"app.py": LINES.replace("line 3\n", "three \x1b[2J\n"), "first.txt": "1\n"})
    assert "M app.py (+1 -1)" in shepherd.cli("diff", "worker", "--stat")
    assert "-line 3\n+three \x1b[2J\n" in shepherd.cli("diff", "worker")  # A pipe gets the bytes.

    yard.commit({"theirs.txt": "from the base\n"})
    shepherd.git(Path(session["worktreePath"]), "merge", "--quiet", "main")
    write(session, {"second.txt": "2\n"})
    assert shepherd.cli("diff", "worker", "--new", "--stat") == "A second.txt (+1 -0)\n"
    assert "changed since your last look" in shepherd.cli("land", "worker", code=1)

    shepherd.cli("comment", "worker", "app.py:2-3 Spell it out", "first.txt:1: Why one?")
    [prompt] = eventually(lambda: shepherd.prompts(session))
    assert "1. app.py, lines 2-3:\n> line 2\n> three" in prompt
    assert "2. first.txt, line 1:\n> 1\nWhy one?" in prompt
    assert "has no line 99" in shepherd.cli("comment", "worker", "app.py:99 Here", code=1)
    assert "names no line" in shepherd.cli("comment", "worker", "Just words", code=1)
    for call in ({"since": "abcdef1"}, {"head": "--output=x"}, {"path": "nothing"}):
        with pytest.raises(ApiError, match=r"no snapshot|not valid|does not change"):
            yard.client.diff(session["id"], **call)
    with pytest.raises(ApiError, match="external"):
        yard.client.diff(yard.client.create_external_session()["id"])
