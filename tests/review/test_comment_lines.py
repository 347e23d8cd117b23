"""Comments follow their lines through the diff, and never jump to equal text."""

import os
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.line_tracking import edits_in, follow
from tests.harness import eventually
from tests.shipyard import write

CHECKS = "def a():\n    return True\n\n\ndef b():\n    return True\n"
# For each old line: how many new lines go before it, and whether it stays.
FATES = st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=12)


@given(fates=FATES, appended=st.integers(0, 2))
def test_a_range_is_followed_exactly_when_its_lines_are_still_together(
    tmp_path_factory, fates, appended
):
    old, new = [f"@@ -{n} +{n} @@ old\n" for n in range(len(fates))], []
    for line, (inserted, stays) in zip(old, fates, strict=True):
        new += ["new\n"] * inserted + [line] * stays
    new += ["new\n"] * appended
    folder = tmp_path_factory.mktemp("versions")
    write(folder, {"old": "".join(old), "new": "".join(new)})
    diff = ["git", "diff", "--no-index", "--unified=0", "old", "new"]
    alone = {
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PATH": os.environ["PATH"],
    }
    patch = subprocess.run(diff, cwd=folder, env=alone, capture_output=True, text=True, check=False)

    edits = edits_in(patch.stdout)

    for first in range(1, len(old) + 1):
        for last in range(first, len(old) + 1):
            lines = old[first - 1 : last]
            places = [n for n in range(len(new)) if new[n : n + len(lines)] == lines]
            expected = (places[0] + 1, places[0] + len(lines)) if places else None
            assert follow(edits, first, last) == expected


def test_comments_on_an_earlier_look_name_the_lines_as_they_are_now(shepherd):
    session, client = shepherd.start(), shepherd.client
    write(session, {"checks.py": CHECKS})
    seen = client.diff(session["id"])["head"]
    changed = "import os\n" + CHECKS.replace("True", "False", 1)
    write(session, {"checks.py": None, "rules.py": changed})

    comments = [{"path": "checks.py", "line": n, "text": f"On {n}."} for n in (2, 6)]
    client.comment(session["id"], comments, head=seen)

    [said] = eventually(lambda: shepherd.prompts(session))
    assert "rules.py, line 7:\n>     return True\nOn 6." in said
    assert "line 2 as I saw it, which you have changed since:\n>     return True\nOn 2." in said


def test_lines_of_deleted_and_binary_files_and_of_unknown_commits_are_not_followed(shepherd):
    session, client = shepherd.start(), shepherd.client
    write(session, {"gone": "a\n", "binary": "b\nc\n", "same é": "d\n"})
    before = client.diff(session["id"])["head"]
    write(session, {"gone": None, "binary": b"\0\nb\nc\n"})
    ranges = [{"commit": before, "path": path, "line": 1} for path in ("gone", "binary", "same é")]
    ranges.append({"commit": "0123abc" * 4, "path": "same é", "line": 1})
    body, path = {"ranges": ranges}, f"/api/sessions/{session['id']}/lines"

    found = client.call("POST", path, body | {"to": client.diff(session["id"])["head"]})

    assert found == [None, None, {"path": "same é", "line": 1, "endLine": 1}, None]
    assert shepherd.http("POST", path, json=body | {"to": "0123abc"}).status_code == 400
