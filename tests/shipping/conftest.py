import pytest

from tests.shipping.helpers import Shipyard


@pytest.fixture
def yard(shepherd):
    return Shipyard(shepherd)
