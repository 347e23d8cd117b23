import os

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import EXTENDED_RUN, QUICK_RUN, Shepherd, eventually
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

# A test is slow if it uses one of these, directly or through another fixture.
SLOW_FIXTURES = {"stage", "browser", "released"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")
    parser.addoption("--extended", action="store_true", help="run the extended tests too")


def pytest_configure(config):
    if config.option.quick:
        os.environ[QUICK_RUN] = "1"  # In the environment, so that child processes see it too.
    if config.option.extended:
        os.environ[EXTENDED_RUN] = "1"


def is_slow(item):
    return item.get_closest_marker("slow") or SLOW_FIXTURES.intersection(item.fixturenames)


def is_extended(item):
    """The mark's `unless` has the ids of the variants that are not."""
    mark = item.get_closest_marker("extended")
    usual = mark.kwargs.get("unless") if mark else None
    return item.callspec.id not in usual if usual else mark is not None


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        is_too_slow = config.option.quick and is_slow(item)
        return is_too_slow or (is_extended(item) and not os.environ.get(EXTENDED_RUN))

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]
    # Tests with a timeout of their own take longest, so they start first and overlap the rest.
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


@pytest.fixture
def stage(request):
    """A scratch Shepherd whose server has not been started. Its parameter is a release."""
    with Shepherd(getattr(request, "param", None)) as scratch:
        scratch.may_fork = not request.node.get_closest_marker("unforked")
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
