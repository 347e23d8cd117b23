"""The released name of `responses`, for programs that import the types that `Client` returns."""

from shepherd.domain.responses import *  # noqa: F403
