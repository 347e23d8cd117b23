"""How long a hook waits while a backup is made, and while retention drops most of the events.

The database holds 200,000 events in 288 MB, and the clean-up drops 180,000 of them.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.parts import figures, history
from tests.harness import Shepherd

SESSIONS, EVENTS = 20, 200_000


def hooks_during(shepherd, session, name, *command):
    body, waits = {"session_id": "conversation", "hook_event_name": "Custom"}, []
    with ThreadPoolExecutor() as pool:
        start, work = time.perf_counter(), pool.submit(shepherd.cli, *command)
        while not work.done():
            began = time.perf_counter()
            shepherd.client.call("POST", f"/api/sessions/{session['id']}/hooks", body)
            waits.append((time.perf_counter() - began) * 1000)
            time.sleep(0.01)
        work.result()
    note = f"longest {max(waits):.0f} ms; it took {time.perf_counter() - start:.1f} s"
    p99 = statistics.quantiles(waits, n=100, method="inclusive")[98]
    figures.record(f"storing a hook during {name}, p99", p99, "ms", note=note)


def main():
    with Shepherd() as shepherd:
        client, database = shepherd.serve().client, shepherd.home.database
        sessions = [client.create_external_session() for _ in range(SESSIONS)]
        shepherd.crash()
        history.fill(shepherd, EVENTS)
        shepherd.serve(SHEPHERD_MAX_EVENTS_PER_SESSION="1000")
        before = database.stat().st_size
        hooks_during(shepherd, sessions[0], "a backup", "backup", shepherd.folder)
        hooks_during(shepherd, sessions[0], "a clean-up", "gc", "--yes")
        shepherd.cli("stop")
        note = f"from {before / 1e6:.0f} MB"
        figures.record("the database after that", database.stat().st_size / 1e6, "MB", note=note)


if __name__ == "__main__":
    main()
