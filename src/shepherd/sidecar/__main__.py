"""Runs one agent's sidecar: `python -m shepherd.sidecar RUN_FOLDER`."""

import os
import sys
from pathlib import Path

from shepherd.sidecar.run_folder import RunFolder
from shepherd.sidecar.runner import run
from shepherd.system.files import take_lock

folder = RunFolder(Path(sys.argv[1]))
if take_lock(folder.lock_file) is None:
    sys.exit("This session's agent is already running.")
try:
    spec = folder.take_spec()
except FileNotFoundError:
    sys.exit("The start was given up, or the server stopped in the middle of it.")
os._exit(run(folder, spec))  # Open connections and their tasks end with the process.
