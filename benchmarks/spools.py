"""A start of the server with two spools of 391 MB, which hold 758,000 events.

The benchmark measures when the server first answers, when it has stored every event, and the
longest API call in between.
"""

import time
from itertools import cycle

import msgspec

from benchmarks.parts import figures
from benchmarks.parts.callers import longest_call_ms
from benchmarks.parts.recording import tool_hooks
from shepherd.sidecar.run_folder import RunFolder
from shepherd.sidecar.wire import Kind, Record
from shepherd.system.clock import now_ms
from tests.harness import Shepherd

SPOOL_BYTES = 391_000_000


def write_spool(shepherd, session):
    """Return the number of events written."""
    bodies = cycle([msgspec.json.encode(hook) for hook in tool_hooks()])
    with RunFolder(shepherd.home.runs / session["id"]).spool(1).open("wb") as file:
        seq = 0
        while file.tell() < SPOOL_BYTES:
            seq += 1
            file.write(Record(seq, now_ms(), Kind.HOOK, next(bodies)).encode())
    return seq


def main():
    with Shepherd() as shepherd:
        sessions = [shepherd.serve().client.create_external_session()]
        sessions.append(shepherd.client.create_external_session())
        shepherd.crash()
        written = [write_spool(shepherd, session) for session in sessions]

        def behind():
            return sum(shepherd.status(session) == "running/catching-up" for session in sessions)

        began = time.perf_counter()
        shepherd.serve()
        assert behind() == len(sessions)
        figures.record("from the start to the first answer", time.perf_counter() - began, "s")
        longest_ms, calls = longest_call_ms(shepherd, lambda: not behind())
        note = f"{sum(written):,} events"
        figures.record("until both have caught up", time.perf_counter() - began, "s", note=note)
        measured = "the longest API call meanwhile"
        figures.record(measured, longest_ms, "ms", at_most=250, note=f"of {calls:,}")
        for session, total in zip(sessions, written, strict=True):
            assert shepherd.client.event(session["id"], total)["seq"] == total


if __name__ == "__main__":
    main()
