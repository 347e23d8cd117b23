"""How many hooks a second the server stores, against an empty handler on the same stack.

wrk posts the recorded tool hooks on 32 connections to one session, in 15 rounds of 2 s. The figure
is the median of the rounds' ratios. wrk uses the operator's token, because a session's own token
has a rate limit. Each hook is parsed, updates the session's status, and is committed with its event
stream frame before the response. The server is then killed, and must still have every hook that it
acknowledged.

The empty handler runs on uvicorn with uvloop and httptools, and does not read the body. Spreading
the hooks over 32 sessions is slower, because each commit then rewrites 32 records and as many pages
of the index.
"""

import statistics

from benchmarks.parts import empty_server, figures, wrk
from tests.harness import Shepherd

ROUNDS, SECONDS = 15, 2


def main():
    with Shepherd() as shepherd, empty_server.running() as empty_url:
        measure(shepherd.serve(), empty_url)


def measure(shepherd, empty_url):
    # With the operator's token, because a session's own would meet its rate limit.
    url, token = shepherd.client.url, shepherd.home.stored_token()
    ids = [shepherd.client.create_external_session()["id"] for _ in range(wrk.CONNECTIONS + 1)]
    to_one = wrk.write_requests(shepherd.folder / "one", ids[:1])
    to_many = wrk.write_requests(shepherd.folder / "many", ids[1:])
    ways = {"empty": (empty_url, to_one), "one": (url, to_one), "many": (url, to_many)}
    outcomes = {way: [] for way in ways}
    for _ in range(ROUNDS):
        for way, (where, requests) in ways.items():
            outcomes[way].append(wrk.finish(wrk.start(where, token, requests, SECONDS)))

    shepherd.crash()
    shepherd.serve()
    stored = sum(shepherd.client.call("GET", f"/api/sessions/{i}/hooks")[-1]["seq"] for i in ids)
    assert stored >= sum(outcome.answered for outcome in outcomes["one"] + outcomes["many"])
    assert not any(outcome.refused for each in outcomes.values() for outcome in each)
    rates = {way: statistics.median(o.per_s for o in each) for way, each in outcomes.items()}
    for way, words, target in (("one", "one session", 0.4), ("many", "32 sessions", None)):
        figures.record(
            f"durable ingest into {words}, against an empty handler",
            statistics.median(
                ours.per_s / empty.per_s
                for ours, empty in zip(outcomes[way], outcomes["empty"], strict=True)
            ),
            "times",
            at_least=target,
            note=f"{rates[way]:,.0f} against {rates['empty']:,.0f} a second",
        )


if __name__ == "__main__":
    main()
