"""How long a hook holds its agent while the server is up, frozen or dead.

2,000 recorded hooks, and then 100 edits of a 4 MB source file, go in turn to three sidecars, one
for each state of the server. The time runs from the first byte sent to the last byte received.
Before it responds, the sidecar checks the body against the limits, trims long output, redacts
tokens and writes it to the spool. Finally, the memory of the sidecar whose server is up is
measured.

The agents are the stand-ins described in `fleet`.
"""

import json
import signal
import time
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

from benchmarks.parts import figures
from benchmarks.parts.recording import tool_hooks
from benchmarks.parts.stand_ins import Poster, StandIns, hook_address

ROUNDS, LARGE_ROUNDS = 2_000, 100


def large_body():
    """An edit's event holds the whole file. This one is source code, with its many escapes."""
    edit = next(h for h in tool_hooks() if h["tool_name"] == "Edit" and "tool_response" in h)
    source = Path(json.decoder.__file__).read_text()
    original = (source * (4_000_000 // len(source) + 1))[:4_000_000]
    return json.dumps(edit | {"tool_response": edit["tool_response"] | {"originalFile": original}})


def hold_times(posters, bodies, pause_s):
    held = {state: [] for state in posters}
    for body in bodies:
        for state, poster in posters.items():
            status, seconds = poster.post(body.encode())
            assert status == 200
            held[state].append(seconds)
            time.sleep(pause_s)
    return held


def main():
    with ExitStack() as stack:
        posters = {}
        for state, how in (("up", 0), ("frozen", signal.SIGSTOP), ("dead", signal.SIGKILL)):
            shepherd = stack.enter_context(StandIns()).serve()
            (session,) = shepherd.start_many(1)
            posters[state] = Poster(*hook_address(shepherd, session))
            shepherd.server.send_signal(how)
            if state == "up":
                sidecar = shepherd.sidecar(session)

        small = hold_times(posters, islice(cycle(map(json.dumps, tool_hooks())), ROUNDS), 0.002)
        large = hold_times(posters, [large_body()] * LARGE_ROUNDS, 0.05)
        for state in posters:
            p50, p99 = (figures.percentile_ms(small[state], percent) for percent in (50, 99))
            measure = f"a hook holds the agent, server {state}, p50"
            figures.record(measure, p50, "ms", at_most=2, note=f"p99 {p99:.2f} ms")
        for state in posters:
            figures.record_p99(f"a 4 MB hook holds the agent, server {state}", large[state])
        time.sleep(3)  # Let the server store the last of them.
        pss = sidecar.memory_full_info().pss / 1e6
        figures.record("sidecar memory after those, as one of 3 (PSS)", pss, "MB", at_most=20)


if __name__ == "__main__":
    main()
