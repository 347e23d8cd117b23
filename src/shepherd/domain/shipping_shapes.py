"""The released name of `shipping_responses`, for programs that import the types that `Client` returns."""

from shepherd.domain.shipping_responses import *  # noqa: F403
