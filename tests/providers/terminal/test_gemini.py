import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT, agent_cli
from tests.providers.conformance.test_conformance import WITHOUT_NETWORK


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_gemini_works_with_no_definition_and_no_network():
    agent_cli("gemini")
    story = Path(__file__).with_name("gemini_story.py")
    run = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", story]
    assert subprocess.run([*WITHOUT_NETWORK, *run], cwd=ROOT, check=False).returncode == 0
