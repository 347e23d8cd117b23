"""Decides which test runs a change needs, and says what their outcomes mean."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from shepherd.domain.text import listing
from shepherd.domain.verification_responses import RunKind, RunOutcome, Verdict
from shepherd.verification import file_kinds
from shepherd.verification.splitting import Split, path_of

_MAX_FILES = 50
_NOTHING_SHOWN = "No test shows that this change does anything."
_TROUBLE: dict[RunOutcome, str] = {
    "failed": "the tests fail",
    "timed-out": "the tests do not end within `test_timeout_s`",
    "crashed": "the test command crashes or cannot be started",
    "setup-failed": "the `setup` command fails",
}

# Its second argument forbids the reuse of an earlier pass.
RunTests = Callable[[RunKind, bool], Awaitable[RunOutcome]]


class Conclusion(NamedTuple):
    verdict: Verdict | None  # None if the tests are flaky.
    summary: str
    files: list[str]


class _Flaky(Exception):
    pass


def title_of(kind: RunKind, branch: str) -> str:
    return {
        "work": f"The work, merged onto {branch}",
        "base": f"{branch} without the work",
        "old-tests": f"Its code with the tests of {branch}",
        "new-tests": f"Its tests with the code of {branch}",
    }[kind]


async def conclude(run: RunTests, split: Split, branch: str) -> Conclusion:
    try:
        return await _conclude(run, split, branch)
    except _Flaky:
        summary = (
            "There is no verdict, because the tests are flaky: two runs on the same files ended "
            "differently."
        )
        return Conclusion(None, summary, [])


async def _conclude(run: RunTests, split: Split, branch: str) -> Conclusion:
    async def outcome_of(kind: RunKind, *, fresh: bool = False) -> RunOutcome:
        """A failure is repeated once, so that no flaky test decides. A time-out is too slow to."""
        outcome = await run(kind, fresh)
        if outcome not in ("passed", "timed-out") and await run(kind, True) != outcome:
            raise _Flaky
        return outcome

    work = await outcome_of("work")
    # An old pass of the base would put the blame on the work when the machine is at fault.
    base = await outcome_of("base", fresh=work != "passed")
    if base != "passed":
        with_work = "the tests pass" if work == "passed" else _TROUBLE[work]
        summary = (
            f"On {branch} alone {_TROUBLE[base]}, so they can prove nothing. With this change, "
            f"{with_work}."
        )
        return Conclusion("base-failing", summary, [])
    if work != "passed":
        summary = f"With this change {_TROUBLE[work]}. Without it, the tests pass."
        return Conclusion("failing", summary, [])
    tests = [path_of(change) for change in split.tests[:_MAX_FILES]]
    if not (split.tests and split.code):
        return Conclusion("unproven", _why_nothing_to_compare(split), tests)
    if (old := await outcome_of("old-tests")) != "passed":
        summary = (
            f"It changed what existing tests expect. With those files as {branch} has them, "
            f"{_TROUBLE[old]}."
        )
        changed = [path_of(change) for change in split.changed_tests[:_MAX_FILES]]
        return Conclusion("changes-tests", summary, changed or tests)
    new = await outcome_of("new-tests")
    if new == "failed":
        summary = "Its new tests fail without the change and pass with it."
        if split.weakening:
            files = listing([path_of(change) for change in split.weakening])
            summary += f" But it also shortens tests or changes how they run, in {files}."
        return Conclusion("proven", summary, tests)
    if new == "passed":
        return Conclusion("unproven", f"{_NOTHING_SHOWN} Its tests pass without it too.", tests)
    summary = f"Its tests pass. Without the change {_TROUBLE[new]}, which is no proof."
    return Conclusion("unproven", summary, tests)


def _why_nothing_to_compare(split: Split) -> str:
    if split.changed_tests:
        return "It changes only tests or their settings. The tests pass, but may now check less."
    if split.tests:
        return "It only adds tests, and they pass. There is no change of code to prove."
    if all(file_kinds.is_documentation(path_of(change)) for change in split.code):
        return "It changes only documentation, and the tests still pass."
    return f"{_NOTHING_SHOWN} The tests pass, but it adds none (`test_paths` says where they are)."
