"""Starts a round with its own disk, processes and network, which takes no rights to do."""

import json
import os
import subprocess
import sys
import tempfile

from tests.faults.faults import DECK
from tests.harness import ROOT

# When the shell ends, the kernel ends all else. Until then, it collects the orphans.
_ALONE = (
    "unshare", "--map-root-user", "--mount", "--net", "--pid", "--mount-proc", "--kill-child",
    "sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin"; ip link set lo up && "$@"; exit $?', "sh",
)  # fmt: skip


def run_round(seed, faults, *, real_share, deck=DECK, deduplicates=True, keep=None):
    """Return the problems that were found, and counts of what was done."""
    order = {"seed": seed, "faults": faults, "real_share": real_share}
    order |= {"deck": deck, "deduplicates": deduplicates, "keep": keep}
    with tempfile.TemporaryDirectory(prefix="shepherd-") as scratch:
        argv = [*_ALONE, sys.executable, "-m", "tests.faults.one_round", json.dumps(order)]
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch, "LANG": "C.UTF-8"}
        done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return {"seed": seed, "problems": [f"The round broke off:\n{done.stderr}"]}
    return json.loads(done.stdout)
