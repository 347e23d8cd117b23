"""Which of a node's warm workspaces are removed. `stories.py` has the rest, on a real cluster."""

import time

import psutil

from shepherd.cluster.node_wire import SpareLabel
from shepherd.node.spare_store import Spare, unwanted

WANTED = SpareLabel("main", "now", "a")


def spare(name, base="main", version="now", kind="a", **fields):
    label, fields = (
        SpareLabel(base, version, kind),
        {"state": "ready", "made_at": time.time()} | fields,
    )
    return Spare(path=name, label=label, port=None, teardown=None, teardown_timeout_s=1, **fields)


def test_spares_do_not_pile_up_and_one_that_a_session_has_is_left_alone():
    kept = [
        *(spare("kept", kind=kind) for kind in "abc"),
        spare("kept", base="other", version="old"),
        spare("kept", state="taken", made_at=0),
    ]
    extra = [
        spare("one too many"),
        spare("a fourth kind", kind="d"),
        spare("half-made", base="other", state="unfinished"),
        spare("unused for days", base="other", made_at=time.time() - 4 * 86_400),
        spare("from before the boot", base="other", made_at=psutil.boot_time() - 60),
    ]
    outdated = spare("another setup", version="old")
    assert unwanted([outdated, *kept, *extra], WANTED, 1) == [outdated, *extra]
    assert unwanted(kept, WANTED, 0) == kept[:3]
