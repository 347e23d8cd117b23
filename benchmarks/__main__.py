"""Runs the benchmarks that are named, or all of them, and prints a table of their figures."""

import runpy
import signal
import sys
import traceback
from pathlib import Path

from benchmarks.parts import figures


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that all is tidied up.
    known = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    if unknown := [name for name in sys.argv[1:] if name not in known]:
        sys.exit(f"There is no benchmark `{unknown[0]}`. Choose from: {', '.join(known)}.")
    names, sys.argv[1:], failed = sys.argv[1:] or known, [], []
    for name in names:
        print(f"\n== {name}", flush=True)
        try:
            runpy.run_module(f"benchmarks.{name}", run_name="__main__")
        except Exception:
            traceback.print_exc()
            failed.append(name)
    figures.print_table()
    if failed:
        sys.exit(f"These did not run to their end: {', '.join(failed)}.")
    sys.exit(any(figure.met is False for figure in figures.RECORDED))


main()
