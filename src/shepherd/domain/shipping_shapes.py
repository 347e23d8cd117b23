"""The released name of `shipping_responses`, from which programs import the types of `Client`."""

from shepherd.domain.shipping_responses import *  # noqa: F403
