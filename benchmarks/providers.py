"""How soon a change of status reaches the event stream, for each provider that has an adapter.

Each real CLI takes 30 turns with an instant model. The first figure runs from the moment that the
CLI's event arrives in the sidecar, for the start and the end of each turn. The second runs from the
model's answer to `finished`, so it includes the time that the CLI itself takes to end a turn.
"""

import statistics
import time
from collections import deque

from benchmarks.parts import figures
from tests.harness import Shepherd
from tests.providers.conformance.kits import ADAPTED

TURNS = 30


class LastCall(deque):
    """Stands in for the scripted model's log, and notes only when the latest request came."""

    at = 0

    def append(self, request):
        self.at = time.perf_counter()


def time_turns(stage, provider):
    session = stage.start({"say": "Warmed up."}, agent_provider=provider)
    stage.reaches(session, "done/finished")
    from_cli, from_model = [], []
    stage.model.requests = last_call = LastCall()
    with stage.client.events() as stream:
        for turn in range(TURNS):
            stage.client.send(session["id"], f"This is turn {turn}.")
            reason = None
            while reason != "finished":
                frame = stream.next(30)
                if frame["event"] == "session:status":
                    from_cli.append(time.time() * 1000 - frame["data"]["statusSince"])
                    reason = frame["data"]["reason"]
            from_model.append((time.perf_counter() - last_call.at) * 1000)
    stage.client.archive(session["id"])
    measure = f"{provider}: a change of status to the event stream, p50"
    figures.record(measure, statistics.median(from_cli), "ms", at_most=50)
    measure = f"{provider}: the model's answer to `finished`, p50"
    figures.record(measure, statistics.median(from_model), "ms")


if __name__ == "__main__":
    with Shepherd() as stage:
        for kit in ADAPTED.values():
            kit.configure(stage)
        stage.serve()
        for name in ADAPTED:
            time_turns(stage, name)
