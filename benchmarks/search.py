"""Searches over a million events, and the indexing of them after an upgrade.

200 sessions in ten folders have recorded tool calls. Each call is made a different command or a
change to a different file, because the index keeps a repeated text only once. So there are 500,000
texts, and each has the word `shop`. The server starts with no index, as after an upgrade. A
search's figure is the median of 20 requests for 50 hits.
"""

import random
import statistics
import time
from itertools import count

from benchmarks.parts import figures, history
from benchmarks.parts.recording import tool_hooks
from tests.harness import Shepherd

EVENTS, SESSIONS, FOLDERS, ROUNDS = 1_000_000, 200, 10, 20
SEARCHES = {
    "a word that every text has": {"query": "shop"},
    "the start of that word": {"query": "sho"},
    "that word, in one folder's sessions": {"query": "shop", "repo_path": "/code/3"},
    "a rare word": {"query": "case4242"},
    "a rare word and that word": {"query": "shop case4242"},
    "a file": {"file": "shop/part7/case4077.py"},
    "a folder with 500 changed files": {"file": "shop/part7"},
    "a folder with all 50,000": {"file": "shop"},
}


def calls():
    """Yield the two hooks of one call for each session. Every tenth call writes a file."""
    recorded = {(hook["hook_event_name"], hook["tool_name"]): hook for hook in tool_hooks()}
    words = [f"word{n}" for n in range(5_000)]
    for turn in count():
        inputs = []
        for n in range(turn * SESSIONS, (turn + 1) * SESSIONS):
            path = f"shop/part{n // 10 % 100}/case{n}.py"
            command = f"pytest -q {path} -k '{' or '.join(random.sample(words, 4))}'"
            write = ("Write", {"file_path": path, "content": "pass\n"})
            inputs.append(write if n % 10 == 7 else ("Bash", {"command": command}))
        for event in ("PreToolUse", "PostToolUse"):
            yield from (recorded[event, tool] | {"tool_input": given} for tool, given in inputs)


def seconds(call, *args, **fields):
    began = time.perf_counter()
    assert call(*args, **fields)
    return time.perf_counter() - began


def main():
    random.seed(0)
    with Shepherd() as shepherd:
        client = shepherd.serve().client
        for n in range(SESSIONS):
            body = {"external": True, "repoPath": f"/code/{n % FOLDERS}"}
            hooks = f"/api/sessions/{client.call('POST', '/api/sessions', body)['id']}/hooks"
        shepherd.crash()
        history.fill(shepherd, EVENTS, calls())
        client, began, waits = shepherd.serve().client, time.perf_counter(), []
        hook = {"session_id": "conversation", "hook_event_name": "Notification"}
        while not client.search_status()["complete"]:
            for _ in range(20):
                waits.append(seconds(client.call, "POST", hooks, hook))
                time.sleep(0.05)
        figures.record("indexing a million events", time.perf_counter() - began, "s")
        figures.record_p99("storing a hook meanwhile", waits)
        figures.record("the index", shepherd.home.search_index.stat().st_size / 1e6, "MB")
        for what, fields in SEARCHES.items():
            times = [seconds(client.search, **fields) * 1000 for _ in range(ROUNDS)]
            note = f"slowest {max(times):.0f} ms"
            figures.record(what, statistics.median(times), "ms", at_most=100, note=note)


if __name__ == "__main__":
    main()
