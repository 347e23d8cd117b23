"""Landings that get a copy of what `setup` has made on the base."""

import subprocess

import pytest

from shepherd.warm_workspaces import setup_trace
from tests.harness import eventually, git_hook
from tests.shipyard import write

# It builds from one source file, holds its own path, and differs at each run.
SETUP = "mkdir deps && cat source.txt > deps/built && pwd > deps/path && date +%N > deps/run"
TEST = (
    'test "$(cat deps/path)" = "$PWD" && echo "run $(cat deps/run)" && sh check.sh && '
    "grep good deps/built"
)
FILES = {".gitignore": "deps\n*.log\n", "source.txt": "good\n", "check.sh": "true\n"}


@pytest.fixture
def traced(tmp_path):
    if not setup_trace.records_reads(tmp_path):
        pytest.skip("This file system keeps no access times.")

    def trace(command):
        write(tmp_path, dict.fromkeys(("src/a.c", "docs/a.md", "web/a.js", "lock", "conf"), "x"))
        before = setup_trace.begin(tmp_path)
        subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True)
        return setup_trace.finish(tmp_path, before)

    return trace


def test_a_change_matters_if_setup_has_read_listed_or_written_that_place(traced):
    trace = traced("mkdir web/deps; cat src/*.c > web/deps/out; echo >> lock")
    assert trace.written == {"web/deps", "lock"}
    assert trace.why_not_reusable(sandboxed=False) is None
    harmless = {"docs/a.md": "M", "docs/new/b.md": "A", "conf": "D", "web/a.js": "M"}
    assert trace.affected_by(harmless) == []
    # The last two could be symlinks that lead the copy out of the checkout.
    inputs = {"src/a.c": "M", "src/new/b.c": "A", "lock": "M", "web/deps/out": "A"}
    inputs |= {"web/deps": "A", "web": "A"}
    assert trace.affected_by(inputs) == list(inputs)


@pytest.mark.parametrize(
    ("command", "why"),
    [("true", "writes nothing"), ("rm -r docs; ln -s src docs", "deletes files")],
)
def test_a_setup_that_a_copy_cannot_replace_is_not_reused(traced, command, why):
    assert why in traced(command).why_not_reusable(sandboxed=False)


def saved(shepherd):
    return list(shepherd.home.work.sandboxes.glob("scratch-setup-*"))


def land(yard, session, files, state="landed"):
    """Return which run of `setup` the tests saw."""
    write(session, files)
    landing = yard.land(session, state)
    return yard.client.landing(landing["id"])["output"].split("run ")[1].split()[0]


def test_a_sandboxed_test_leaves_nothing_for_the_landing_of_another_session(shepherd, yard):
    yard.commit(FILES)
    git_hook(yard.repo / ".git/hooks/pre-commit", "test ! -e deps/planted")
    first, second = (shepherd.start_in("autonomous") for _ in range(2))
    yard.configure(setup=f"{SETUP} && touch ~/tool", test=TEST, warmWorkspaces=1)
    places = "deps/planted ~/planted ~/.claude/planted .git/planted"
    plant = f"touch {places} && echo 'good planted' > deps/built && rm ~/tool\n"
    run = land(yard, first, {"check.sh": plant})
    yard.commit({"check.sh": FILES["check.sh"]})
    look = f"test -e ~/tool && ! grep planted deps/built && ! ls {places} 2>&- | grep .\n"
    assert land(yard, second, {"check.sh": look}) == run
    assert "It reused the `setup` of" in yard.client.landings()[-1]["note"]
    assert yard.leftovers() == list(map(str, saved(shepherd)))


@pytest.mark.extended
def test_setup_runs_again_exactly_when_its_result_could_differ(shepherd, yard):
    yard.commit(FILES | {".worktreeinclude": "key.log\n"})
    write(yard.repo, {"key.log": "old"})
    session = shepherd.start()
    yard.configure(setup=SETUP, test=TEST, warmWorkspaces=1)
    first = land(yard, session, {"a.txt": "a"})

    write(session, {"check.sh": f"touch {shepherd.folder}/begun; {shepherd.gate_by_path('test')}"})
    landing = yard.client.land(session["id"])
    eventually((shepherd.folder / "begun").exists)
    shepherd.crash()
    shepherd.serve()
    shepherd.open_gate("test")
    assert f"run {first}" in yard.reaches(landing, "landed")["output"]
    assert "scratch-" not in shepherd.cli("gc")

    write(yard.repo, {"key.log": "new"})
    second = land(yard, session, {"check.sh": "grep new key.log\n"})
    assert second != first
    assert land(yard, session, {"source.txt": "broken\n"}, "failed") != second

    shepherd.crash()
    assert len(saved(shepherd)) == 1
    yard.repo.rename(yard.repo.with_name("moved"))
    shepherd.serve()
    eventually(lambda: saved(shepherd), equals=[])
