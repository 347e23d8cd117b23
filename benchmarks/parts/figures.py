"""The figures of one run, each beside its target."""

import statistics
from typing import NamedTuple


class Figure(NamedTuple):
    measure: str
    shown: str
    target: str
    met: bool | None  # None where there is no target.


RECORDED = []


def record(measure, value, unit, *, at_most=None, at_least=None, note=""):
    shown = f"{value:.3g} {unit}" if value < 1_000 else f"{value:,.0f} {unit}"
    target, met = "", None
    if at_most is not None:
        target, met = f"at most {at_most:g}", value <= at_most
    if at_least is not None:
        target, met = f"at least {at_least:g}", value >= at_least
    RECORDED.append(Figure(measure, shown, target, met))
    print(f"{measure}: {shown}" + (f" ({note})" if note else ""), flush=True)


def percentile_ms(seconds, percent):
    return statistics.quantiles(seconds, n=100, method="inclusive")[percent - 1] * 1000


def record_p99(measure, seconds, at_most=None):
    note = f"p50 {percentile_ms(seconds, 50):.2f} ms, of {len(seconds):,}"
    record(f"{measure}, p99", percentile_ms(seconds, 99), "ms", at_most=at_most, note=note)


def print_table():
    verdicts = {True: "met", False: "MISSED", None: ""}
    rows = [(f.measure, f.shown, f.target, verdicts[f.met]) for f in RECORDED]
    rows.insert(0, ("measure", "figure", "target", ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows if RECORDED else ():
        print("  ".join(map(str.ljust, row, widths)).rstrip())
