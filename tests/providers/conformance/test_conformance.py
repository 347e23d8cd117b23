import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT
from tests.providers.conformance.kits import KITS

STORIES = Path(__file__).with_name("stories.py")
WITHOUT_NETWORK = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]


@pytest.mark.slow
@pytest.mark.timeout(1_200)
@pytest.mark.parametrize("provider", KITS)
def test_the_provider_conforms_with_no_network(provider):
    stories = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", STORIES]
    ran = subprocess.run([*WITHOUT_NETWORK, *stories, "-k", provider], cwd=ROOT, check=False)
    assert ran.returncode == 0
