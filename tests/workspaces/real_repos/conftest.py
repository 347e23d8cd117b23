import pytest


@pytest.fixture
def shepherd(stage):
    """Its trash can be emptied at once, so that a restore has only the snapshot."""
    return stage.serve(SHEPHERD_TRASH_DAYS="0")
