"""A session's place among several attempts at one task. It is stored as JSON."""

from msgspec import Struct

from shepherd.domain.attempt_responses import CrossTest

MAX_ATTEMPTS = 8


class Attempt(Struct, kw_only=True):
    group: str  # The id that the attempts share.
    number: int  # From 1.
    is_kept: bool = False
    took_ms: int | None = None  # From its start to the end of its last turn.
    compared: str | None = None  # A hash of the work and settings that the fields below are about.
    cross_tests: list[CrossTest] = []  # The runs of each attempt's tests on this one's code.
    rank: int | None = None
    problem: str | None = None  # Why its code could not be tested.
