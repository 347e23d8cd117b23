import pytest

from tests.forges.github_server import GitHub


@pytest.fixture
def github():
    with GitHub() as server:
        yield server
