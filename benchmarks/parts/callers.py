"""Times API calls while the server is busy with something else."""

import time
from itertools import cycle


def longest_call_ms(shepherd, is_over):
    """Read and write in turn until `is_over()`. Return the longest call, and the count of calls."""
    client = shepherd.client
    session = client.create_external_session()
    calls = cycle((
        client.sessions,
        client.collisions,
        lambda: client.session(session["id"]),
        lambda: client.call("POST", f"/api/sessions/{session['id']}/hooks", {"session_id": "c"}),
    ))  # fmt: skip
    took_s = []
    while not took_s or not is_over():
        began = time.perf_counter()
        next(calls)()
        took_s.append(time.perf_counter() - began)
        time.sleep(0.01)
    return max(took_s) * 1000, len(took_s)
