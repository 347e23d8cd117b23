import os

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import Shepherd, eventually
from tests.shipyard import Shipyard

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("SHEPHERD_")]:
    del os.environ[name]

Shepherd.may_fork = True


def pytest_collection_modifyitems(items):
    """Start the tests that have a long wait first, so that it passes beside the others."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


@pytest.fixture
def stage(request):
    """A scratch Shepherd whose server has not been started."""
    with Shepherd() as scratch:
        scratch.may_fork = request.path.parent.name != "cli"  # These start as a user's do.
        yield scratch
        diagnosis = scratch.diagnosis()
        print(diagnosis)  # Shown when the test has failed.
        if scratch.client:
            scratch.client.close()
    eventually(scratch.own_processes, equals=[], timeout_s=20)
    assert "Traceback" not in diagnosis


@pytest.fixture
def shepherd(stage):
    return stage.serve()


@pytest.fixture
def yard(shepherd):
    return Shipyard(shepherd)
