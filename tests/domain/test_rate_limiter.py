import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain import rate_limiter
from shepherd.domain.rate_limiter import RateLimiter, TooMany

LARGE = 16 * 1024 * 1024


def taken(left, at_s, size_bytes):
    for count in range(10 * rate_limiter.BURST):
        try:
            left.spend(at_s, size_bytes)
        except TooMany:
            return count
    raise AssertionError("Nothing was refused.")


@given(st.integers(0, 100), st.sampled_from([0, 1_000, LARGE]))
def test_a_burst_is_taken_and_then_what_the_time_since_has_earned(pause_s, size_bytes):
    if size_bytes == LARGE:
        burst, rate = rate_limiter.BURST_BYTES // LARGE, rate_limiter.BYTES_PER_S // LARGE
    else:
        burst, rate = rate_limiter.BURST, rate_limiter.REQUESTS_PER_S
    left = RateLimiter()

    assert taken(left, 7, size_bytes) == burst
    assert taken(left, 7 + pause_s, size_bytes) == min(burst, pause_s * rate)


def test_a_refusal_names_its_limit_and_large_bodies_leave_room_for_small_ones():
    left = RateLimiter()
    taken(left, 0, LARGE)
    with pytest.raises(TooMany, match="16 MiB a second"):
        left.spend(0.5, LARGE)

    assert taken(left, 0.5, 1_000) == rate_limiter.BURST
    with pytest.raises(TooMany, match="500 requests a second"):
        left.spend(0.5, 1_000)
