"""What one more line of a large transcript costs, and how fast a freed slot is filled again.

- Transcript: the median of 200 calls of the usage route, each after one more line, with a
  transcript of 2 MB and one of 200 MB.

- Slot: ten times with 10,000 tasks waiting, from a real agent's `finished` to the next
  `session:new`. This includes the snapshot and the new worktree.
"""

import json
import statistics
import time
import uuid

from benchmarks.parts import figures
from shepherd.demo.scripted_model import script
from tests.harness import Shepherd

ROUNDS, WAITING, REFILLS = 200, 10_000, 10


def message(text=""):
    usage = {"input_tokens": 1, "output_tokens": 1}
    said = {"id": uuid.uuid4().hex, "model": "claude-sonnet-5-6", "usage": usage, "content": text}
    return (
        json.dumps({"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": said})
        + "\n"
    )


def time_new_lines(shepherd):
    (shepherd.claude_config / "projects/p").mkdir(parents=True)
    subjects = {}
    for megabytes in (2, 200):
        session, conversation = shepherd.client.create_external_session(), str(uuid.uuid4())
        path = shepherd.claude_config / f"projects/p/{conversation}.jsonl"
        with path.open("w") as file:
            file.writelines(message("x" * 1_800) for _ in range(megabytes * 500))
        shepherd.post_hook(session, "Stop", session_id=conversation)
        subjects[megabytes] = (
            session["id"],
            path,
            shepherd.client.session_usage(session["id"])["input"],
        )
    seconds = {megabytes: [] for megabytes in subjects}
    for added in range(1, ROUNDS + 1):
        for megabytes, (session_id, path, before) in subjects.items():
            with path.open("a") as file:
                file.write(message())
            began = time.perf_counter()
            assert shepherd.client.session_usage(session_id)["input"] == before + added
            seconds[megabytes].append(time.perf_counter() - began)
    small, large = (statistics.median(each) * 1000 for each in seconds.values())
    figures.record("one new line of a 200 MB transcript", large, "ms", note=f"{small:.2f} at 2 MB")


def time_refills(shepherd):
    item = f"- [ ] Say so. {script({'sleep': 1, 'say': 'So.'})}\n"
    seconds, freed_at = [], None
    with shepherd.client.events() as stream:
        shepherd.client.add_checklist(shepherd.repo, item * (WAITING + REFILLS + 1))
        while len(seconds) < REFILLS:
            frame = stream.next(60)
            if frame["event"] == "session:status" and frame["data"]["reason"] == "finished":
                freed_at = time.perf_counter()
            elif frame["event"] == "session:new" and freed_at:
                seconds.append(time.perf_counter() - freed_at)
    median, slowest = statistics.median(seconds) * 1000, max(seconds) * 1000
    measure = f"refilling a slot, with {WAITING:,} tasks waiting"
    figures.record(measure, median, "ms", note=f"slowest {slowest:.0f} ms")


if __name__ == "__main__":
    with Shepherd() as stage:
        time_new_lines(stage.serve(SHEPHERD_MAX_AGENTS="1"))
        time_refills(stage)
