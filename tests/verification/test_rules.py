"""The rules for verdicts, kinds of files, failing sets and the order of test runs."""

import asyncio
import itertools
import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.git.diffs import Change
from shepherd.system.slots import Priority, Slots
from shepherd.verification import file_kinds, narrowing, verdicts
from shepherd.verification.runner import strictest
from shepherd.verification.splitting import Split, sort_out
from shepherd.workspaces.repo_config import DEFAULTS
from shepherd.workspaces.schemas import RepoConfig

OUTCOMES = ("passed", "failed", "timed-out", "crashed", "setup-failed")
KINDS = ("work", "base", "old-tests", "new-tests")


def changes(*paths):
    return [Change("100644", "100644", "1", "2", "M", p.encode(), p.encode()) for p in paths]


def conclusion(outcomes, split):
    """Each kind of run has a list of outcomes, which it goes through again and again."""
    cycles = {kind: itertools.cycle(each) for kind, each in outcomes.items()}

    async def run(kind, _):
        return next(cycles[kind])

    return asyncio.run(verdicts.conclude(run, split, "main"))


def test_only_one_combination_of_outcomes_is_a_proof():
    split, found = Split(changes("a.py"), changes("test_a.py"), []), {}
    for outcomes in itertools.product(OUTCOMES, repeat=4):
        by_kind = {kind: [outcome] for kind, outcome in zip(KINDS, outcomes, strict=True)}
        found.setdefault(conclusion(by_kind, split).verdict, []).append(outcomes)

    assert found["proven"] == [("passed", "passed", "passed", "failed")]
    assert {outcomes[1] for outcomes in found["base-failing"]} == set(OUTCOMES[1:])
    assert {outcomes[:2] for outcomes in found["changes-tests"]} == {("passed", "passed")}
    assert {outcomes[1] for outcomes in found["failing"]} == {"passed"}


@pytest.mark.parametrize("flaky", KINDS)
def test_a_failure_that_does_not_repeat_gives_no_verdict(flaky):
    outcomes = dict.fromkeys(KINDS, ("passed",)) | {flaky: ("failed", "passed")}
    found = conclusion(outcomes, Split(changes("a.py"), changes("test_a.py"), []))
    assert (found.verdict, "flaky" in found.summary) == (None, True)


@pytest.mark.parametrize(
    ("split", "words"),
    [
        (Split([], changes("test_a.py"), []), "only adds tests"),
        (Split([], [], changes("test_a.py")), "may now check less"),
        (Split(changes("README.md", "docs/a.png"), [], []), "only documentation"),
        (Split(changes("README.md", "a.py"), [], []), "No test shows"),
    ],
)
def test_a_change_without_both_tests_and_code_is_unproven_and_says_why(split, words):
    found = conclusion({"work": ["passed"], "base": ["passed"]}, split)
    assert (found.verdict, words in found.summary) == ("unproven", True)


def test_the_default_globs_find_the_tests_of_the_usual_languages():
    tests = (
        "tests/data/a.json pkg/test_a.py app/tests.py a_test.go src/a.test.tsx a.spec.js test.js "
        "src/__tests__/a.js src/test/java/A.java spec/a_spec.rb Shop.Tests/A.cs"
    )
    code = "src/contest.py latest/a.py attest.go src/testing.py tests.md"
    paths = [*tests.split(), *code.split()]
    assert [p for p in paths if file_kinds.matches(p, DEFAULTS["test_paths"])] == tests.split()


@pytest.mark.parametrize("glob", ["*.{ts,js}", "tests\\unit", "a\\"])
def test_a_glob_that_would_silently_match_nothing_is_refused(glob):
    with pytest.raises(ValidationError, match=r"as in \.gitignore"):
        RepoConfig(test_paths=[glob])


def test_whatever_decides_which_tests_run_counts_as_a_test():
    assert file_kinds.is_runner_setting("pkg/conftest.py", "pytest")
    assert file_kinds.is_runner_setting("scripts/test", "./scripts/test --all")
    assert file_kinds.is_runner_setting("Makefile", "make check")
    assert not file_kinds.is_runner_setting("Makefile", "pytest")
    assert not file_kinds.is_runner_setting("src/a.py", "pytest src")

    def differs(name, old, new):
        settings = file_kinds.split_settings
        return settings(name, old.encode())[0] != settings(name, new.encode())[0]

    package = {"scripts": {"test": "vitest"}, "dependencies": {}}
    old = json.dumps(package)
    assert differs("package.json", old, json.dumps(package | {"scripts": {"test": "true"}}))
    assert not differs("package.json", old, json.dumps(package | {"dependencies": {"a": "1"}}))
    assert differs("package.json", old, "[]")
    assert differs("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k none'")
    assert not differs("pyproject.toml", "", "[project]\ndependencies = ['a']")
    assert differs("setup.cfg", "[a]\n", "[a]\n[tool:pytest]\naddopts = -k none\n")


def test_a_test_file_that_has_grown_is_told_from_one_that_is_edited_or_shortened():
    old = b"a\nb\n"
    files = {
        "tests/grown": (old, old + b"c\n"),
        "tests/edited": (old, b"a\nskip\nb\n"),
        "tests/shortened": (old, b"a\n"),
        "pyproject.toml": (b"[project]\n", b"[project]\n[tool.pytest]\nx = 1\n"),
    }
    edits = [Change("", "", f"{p} old", f"{p} new", "M", b"", p.encode()) for p in files]
    contents = {
        f"{p} {age}": text
        for p, both in files.items()
        for age, text in zip(("old", "new"), both, strict=True)
    }

    found = sort_out(edits, contents, "pytest", ["tests/"])

    grown, edited, shortened, manifest = edits
    assert found == Split(
        [], [grown], [edited, shortened, manifest], [shortened, manifest], [manifest]
    )


def search(items, fails):
    found = []

    async def ask(ids, again):
        return fails(ids, again)

    return asyncio.run(narrowing.failing_sets(items, ask, found.append)), found


NAMES = "abcdefghij"


@given(st.lists(st.frozensets(st.sampled_from(NAMES), min_size=1, max_size=3), max_size=3))
def test_exactly_the_smallest_failing_sets_are_found(causes):
    smallest = {cause for cause in causes if not any(other < cause for other in causes)}

    is_complete, found = search(NAMES, lambda ids, _: any(cause <= ids for cause in causes))

    assert len(found) == len(set(found))
    assert set(found) == smallest if is_complete else set(found) <= smallest
    assert is_complete or len(smallest) > 1


def test_a_failure_that_does_not_repeat_blames_nobody():
    with pytest.raises(narrowing.Inconsistent):
        search(NAMES, lambda ids, _: len(ids) == len(NAMES) and not _)


def test_work_runs_together_under_the_strictest_profile_and_the_shared_hosts():
    def session(profile, *hosts):
        made = {"state": AgentState(request_prefix=""), "created_at": 0, "updated_at": 0}
        return SessionRecord(id="x", name="x", sandbox_profile=profile, allowed_hosts=hosts, **made)

    sessions = [session("trusted"), session("autonomous", "a", "b"), session("autonomous", "b")]
    together = strictest([*sessions, session("standard")])
    assert (together.sandbox_profile, together.allowed_hosts, together.id) == (
        "autonomous",
        ["b"],
        "",
    )


def test_runs_keep_to_both_limits_and_a_landing_takes_the_place_of_another_run():
    async def story():
        slots, log, jobs = Slots(2), [], {}

        async def settle():
            for _ in range(20):
                await asyncio.sleep(0)

        async def start(name, priority, group):
            async def work():
                log.append(f"+{name}")
                try:
                    await jobs[name].may_end.wait()
                finally:
                    await asyncio.sleep(0)  # Its clean-up still takes the room.
                    log.append(f"-{name}")

            jobs[name] = SimpleNamespace(may_end=asyncio.Event())
            jobs[name].task = asyncio.create_task(slots.run(priority, group, 1, work))
            await settle()

        async def end(name):
            jobs[name].may_end.set()
            await jobs[name].task
            await settle()

        await start("trial", Priority.TRIAL_MERGE, "shop")
        await start("auto", Priority.AUTOMATIC, "shop")
        await start("other", Priority.AUTOMATIC, "blog")
        await start("third", Priority.REQUESTED, "wiki")
        assert log == ["+trial", "+other"]
        jobs["third"].task.cancel()
        await start("landing", Priority.LANDING, "shop")
        await start("next", Priority.LANDING, "shop")
        for name in ("landing", "next", "auto", "trial", "other"):
            await end(name)
        return " ".join(log[2:])

    expected = "-trial +landing -landing +next -next +auto -auto +trial -trial -other"
    assert asyncio.run(story()) == expected
