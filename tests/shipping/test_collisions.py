import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from shepherd.demo.scripted_model import bash
from shepherd.domain.overlap import Footprint
from tests.harness import eventually, gate
from tests.shipping.helpers import LINES


def test_agents_on_the_same_lines_are_flagged_while_they_work_and_others_are_not(shepherd, yard):
    yard.commit({"app.py": LINES})
    shepherd.allow_all_commands()

    def edit(line, words):
        return f"sed -i 's/^line {line}$/{words}/' app.py"

    first = shepherd.start(bash(edit(3, "first")), bash(gate("end")), name="first")
    elsewhere = shepherd.start(bash(edit(30, "elsewhere")), bash(gate("end")))
    # No hook tells of this one's change, since its command is still running.
    second = shepherd.start_in("autonomous", bash(f"{edit(3, 'second')}; sleep 100"), name="second")
    everyone = (first, second, elsewhere)

    eventually(lambda: [shepherd.fresh(s)["changedFiles"] for s in everyone], equals=[1, 1, 1])
    pair = {"sessionIds": sorted([first["id"], second["id"]]), "files": ["app.py"]}
    assert yard.client.collisions() == [pair]
    assert [shepherd.fresh(s)["collidesIn"] for s in everyone] == [["app.py"], ["app.py"], []]
    assert [shepherd.status(s) for s in everyone] == ["running/working"] * 3

    yard.commit({"app.py": LINES.replace("line 30\n", "the user's\n")})
    alone = {"sessionIds": [elsewhere["id"]], "files": ["app.py"]}
    eventually(lambda: alone in yard.client.collisions())
    assert "its base, main" in shepherd.cli("collisions")
    shepherd.crash()
    shepherd.serve()
    eventually(lambda: len(yard.client.collisions()), equals=2)

    shepherd.cli("collisions", "--tell", "first")
    yard.client.tell_of_collisions(elsewhere["id"])
    eventually(lambda: "same lines as you, in app.py" in "".join(shepherd.prompts(first)))
    merge = f"git merge {yard.git('rev-parse', 'main')}"
    eventually(lambda: merge in "".join(shepherd.prompts(elsewhere)))
    yard.client.archive(second["id"])
    eventually(yard.client.collisions, equals=[alone])
    assert "collides with nothing" in shepherd.cli("collisions", "--tell", "first", code=1)


BASE = {path: f"{path}\n" * 5 for path in ("a/x", "a/y", "b/c/z", "top")}
PATHS = st.sampled_from([*BASE, "a/new", "b/c/new", "moved/x", "moved/y", "top/in", "b", "new"])
SIDE = st.dictionaries(PATHS, st.sampled_from([None, None, "mine", *BASE.values()]), max_size=4)


@settings(max_examples=60)
@given(SIDE, SIDE)
def test_changes_that_are_not_tried_would_have_merged_cleanly(tmp_path_factory, ours, theirs):
    repo = tmp_path_factory.mktemp("repo")

    def git(*args, stdin="", check=True):
        argv = ["git", "-C", repo, *args]
        return subprocess.run(argv, input=stdin, text=True, capture_output=True, check=check)

    def commit(name, files, parent=""):
        changes = (
            f"D {path}\n" if text is None else f"M 644 inline {path}\ndata {len(text)}\n{text}\n"
            for path, text in files.items()
        )
        head = f"commit refs/heads/{name}\ncommitter t <t@example.invalid> 1 +0000\ndata 0\n"
        return head + parent + "".join(changes)

    def footprint(name):
        changed = git("diff-tree", "-r", "--name-status", "base", name).stdout.splitlines()
        return Footprint.of((c[2:] for c in changed), (c[2:] for c in changed if c[0] == "D"))

    git("init", "--bare", "--template=")
    sides = (commit(n, f, "from refs/heads/base\n") for n, f in (("a", ours), ("b", theirs)))
    git("fast-import", stdin=commit("base", BASE) + "".join(sides))
    clean = git("merge-tree", "--write-tree", "a", "b", check=False).returncode == 0
    assert clean or footprint("a").meets(footprint("b"))
