"""Runs rounds of faults, each with the next seed, and says what was done and what went wrong."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.faults.faults import DECK
from tests.faults.rounds import run_round

FAULTS_IN_A_ROUND = 4 * len(DECK)


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=1_000, help="how many in all")
    parser.add_argument("--seed", type=int, default=1, help="that of the first round")
    parser.add_argument("--jobs", type=int, default=2, help="how many rounds run at once")
    parser.add_argument("--real", type=float, default=0.2, help="the real Claude Code's share")
    parser.add_argument("--keep", type=Path, help="a folder for the files of each failed round")
    args = parser.parse_args()
    keep = args.keep and str(args.keep.absolute())

    def play(number):
        count = min(FAULTS_IN_A_ROUND, args.faults - number * FAULTS_IN_A_ROUND)
        result = run_round(args.seed + number, count, real_share=args.real, keep=keep)
        verdict = "".join(f"\n  {problem}" for problem in result["problems"]) or " all holds"
        print(f"seed {result['seed']}:{verdict}", flush=True)
        return result

    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(play, range(-(-args.faults // FAULTS_IN_A_ROUND))))
    for part in ("faults", "acknowledged", "checked"):
        counts = sum((Counter(result.get(part)) for result in results), Counter())
        print(f"{part}: " + ", ".join(f"{name} {n}" for name, n in sorted(counts.items())))
    failed = [result["seed"] for result in results if result["problems"]]
    sys.exit(f"Seeds that failed: {failed}" if failed else 0)


main()
