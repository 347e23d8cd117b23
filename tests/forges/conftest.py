import asyncio

import pytest
import uvloop

from shepherd.forges.clients import github as forge
from tests.forges.github_server import TOKEN, GitHub


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def run():
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        yield runner.run


@pytest.fixture
def connect(github, run):
    """Return a function that makes a client of the stand-in, with no server of ours."""
    apis = []

    def connect(slug="acme/shop", token=TOKEN):
        apis.append(forge.connect(github.url, token, token_retry_s=600))
        return forge.GitHub(apis[-1], slug)

    yield connect
    for api in apis:
        run(api.close())
