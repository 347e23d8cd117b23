"""Random sequences of work, landings, rewinds, forks, archives and git commands keep the promises.

MODEL_SEED, MODEL_RUNS and MODEL_STEPS choose other and longer sequences.
"""

import os
from collections import Counter

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.harness import EXTENDED_RUN
from tests.model.machine import Shipping
from tests.model.world import World

SEED = int(os.environ.get("MODEL_SEED", "1"))
RUNS = int(os.environ.get("MODEL_RUNS", "6" if os.environ.get(EXTENDED_RUN) else "3"))
STEPS = int(os.environ.get("MODEL_STEPS", "40"))


@pytest.mark.timeout(8 * RUNS * STEPS)
def test_no_work_is_lost_and_nothing_lands_unasked(stage):
    world, counts = World(stage), Counter()

    # Shrinking would replay a slow sequence hundreds of times. A failure prints all of its steps.
    chosen = settings(max_examples=RUNS, stateful_step_count=STEPS, phases=[Phase.generate])
    run_state_machine_as_test(seed(SEED)(lambda: Shipping(world, counts)), settings=chosen)

    print(dict(sorted(counts.items())))
    assert counts["pieces landed"], "Nothing landed, so these sequences have shown little."
    assert counts["rewinds"], "Nothing was rewound."
    assert counts["forks"], "Nothing was forked."
