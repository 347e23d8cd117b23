"""The released name of `responses`, from which programs import the types of `Client`."""

from shepherd.domain.responses import *  # noqa: F403
