"""One server with 1,000 sessions on nodes. The nodes are simulated, and there is no Nomad.

One process simulates all the nodes. Each session has two TLS connections, one for its job and one
for its sidecar, and sends one recorded `Read` hook a second. In the run with transcripts, each
transcript also gains a line every other second, which the server fetches and counts. No snapshots
are taken. One viewer times the events for 20 s.
"""

import json
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing

import msgspec
import psutil

from benchmarks.parts import figures, viewers
from benchmarks.parts.recording import recording, tool_hooks
from benchmarks.parts.simulated_jobs import KEY
from benchmarks.parts.stand_ins import cpu_s
from shepherd.domain.placements import Placement
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.domain.tokens import token_hash
from shepherd.system import certificates
from shepherd.system.clock import now_ms
from tests.harness import ROOT, Shepherd

SETTLE_S, WORK_S = 8, 20
# How many sessions, whether their transcripts grow too, and the target for the p99.
RUNS = ((1_000, False, 100), (1_000, True, None))


def at_work(shepherd, session_id):
    now, key, base = now_ms(), token_hash(KEY), shepherd.base
    state = AgentState(
        request_prefix=session_id[:8],
        phase="working",
        claude_session_id=session_id,
        has_sidecar=True,
        hook_at=now,
    )
    place = {"repo_path": str(shepherd.repo), "base_branch": "main", "base_commit": base}
    return SessionRecord(
        id=session_id,
        name=session_id[:8],
        state=state,
        created_at=now,
        updated_at=now,
        workspace=Workspace(**place, branch=session_id, path=str(shepherd.folder / "none")),
        host="nomad",
        run=1,
        on_host=True,
        token_hash=key,
        link_key_hash=key,
        conversations=[session_id],
        claude_config_dir=str(shepherd.home.work.sandboxes / session_id / "claude"),
        placements=[
            Placement(
                run=1, job_id=session_id, key_hash=key, instance_hash=key, made_at=now, path="/work"
            )
        ],
    )


def store(shepherd, ids):
    shepherd.serve().crash()
    shepherd.base = shepherd.git(shepherd.repo, "rev-parse", "main")
    with closing(sqlite3.connect(shepherd.home.database)) as db, db:
        db.executemany("INSERT INTO sessions VALUES (?, '')", [(key,) for key in ids])
        records = [(key, msgspec.json.encode(at_work(shepherd, key))) for key in ids]
        db.executemany("INSERT INTO session_records VALUES (?, ?)", records)


def measure(shepherd, count, with_transcripts, target):
    ids = [str(uuid.uuid4()) for _ in range(count)]
    store(shepherd, ids)
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = f"127.0.0.1:{free.getsockname()[1]}"
    # The scripted model is no Nomad, so the server draws no conclusion from it.
    shepherd.serve(
        SHEPHERD_NOMAD="1", SHEPHERD_INGRESS_URL=f"https://{place}", NOMAD_ADDR=shepherd.model.url
    )
    orders = {
        "url": f"wss://{place}",
        "pin": certificates.pin(shepherd.home.ingress_key_file),
        "ids": ids,
        "hooks": [hook for hook in tool_hooks() if hook["tool_name"] == "Read"],
        "line": recording()["line"] if with_transcripts else None,
    }
    argv = [sys.executable, "-m", "benchmarks.parts.simulated_jobs"]
    with subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jobs:
        try:
            jobs.stdin.write(json.dumps(orders).encode())
            jobs.stdin.close()
            assert jobs.stdout.readline() == b"linked\n"
            time.sleep(SETTLE_S)
            server = psutil.Process(shepherd.server.pid)
            before, began = cpu_s(server), time.monotonic()
            delays = viewers.delays(shepherd.client, 1, WORK_S)
            share = (cpu_s(server) - before) / (time.monotonic() - began) * 100
        finally:
            jobs.kill()
    what = f"{count:,} sessions on nodes" + (", with transcripts" if with_transcripts else "")
    arrived = len(delays) / (count * WORK_S) * 100
    figures.record_p99(f"link to event stream, {what}", delays, target)
    figures.record("  events that arrived meanwhile", arrived, "%", at_least=target and 95)
    figures.record("  the server meanwhile", share, "% of a core")
    figures.record("  its memory (RSS)", server.memory_info().rss / 1e6, "MB")


def main():
    for run in RUNS:
        with Shepherd() as shepherd:
            measure(shepherd, *run)


if __name__ == "__main__":
    main()
