"""A short run of the fault suite, and the proof that it can fail."""

import pytest

from tests.faults.faults import DECK
from tests.faults.rounds import run_round


@pytest.mark.slow
@pytest.mark.timeout(420)
def test_nothing_is_lost_doubled_or_orphaned_whatever_crashes(tmp_path):
    result = run_round(1, 2 * len(DECK), real_share=0.15, keep=str(tmp_path))

    assert result["problems"] == []
    assert result["faults"].keys() >= {fault for fault in DECK if " in " not in fault}
    assert all(result["acknowledged"].get(what) for what in ("sessions", "messages", "tasks"))
    assert result["checked"]["stand-ins' events"] > 0


@pytest.mark.slow
@pytest.mark.timeout(420)
def test_the_suite_fails_when_the_server_stores_a_record_again():
    result = run_round(1, 3, real_share=0, deduplicates=False, deck=["kill server"] * 3)

    assert any("is stored 2 times" in problem for problem in result["problems"]), result
