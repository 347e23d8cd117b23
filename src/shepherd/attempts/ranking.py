"""Ranks attempts by whose tests their code passes."""

from collections.abc import Sequence

from shepherd.domain.attempt_responses import ComparedAttempt
from shepherd.domain.text import counted

_BEST_FIRST = ("proven", "unproven", "changes-tests", "base-failing", None, "failing")


def passes(attempt: ComparedAttempt) -> int:
    return sum(test["outcome"] == "passed" for test in attempt["crossTests"])


def ranked(attempts: Sequence[ComparedAttempt]) -> list[ComparedAttempt]:
    """Work that fails its own tests is last. Ties go to the better verdict, then to less code."""

    def order(attempt: ComparedAttempt) -> tuple[int, ...]:
        verdict = attempt["verification"]["verdict"] if attempt["verification"] else None
        summary = attempt["changeSummary"]
        size = summary["additions"] + summary["deletions"] if summary else 0
        return verdict == "failing", -passes(attempt), _BEST_FIRST.index(verdict), size

    return [{**each, "rank": rank} for rank, each in enumerate(sorted(attempts, key=order), 1)]


def summary_of(best_first: Sequence[ComparedAttempt]) -> str:
    if not best_first:
        return "No attempt has work that can be tested."
    best, *others = best_first
    if not (suites := len(best["crossTests"])):
        return (
            "No attempt has changed a test, so the order comes from the verdicts and sizes alone."
        )
    if not others:
        return f"Only {best['name']} has work that can be tested."
    score = f"passes the tests of {passes(best)} of {counted(suites, 'attempt')}"
    if passes(others[0]) == passes(best):
        return f"The tests do not separate {best['name']} and {others[0]['name']}. Each {score}."
    return f"{best['name']} ranks first. Its code {score}."
