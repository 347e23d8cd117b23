"""Posts recorded tool hooks as fast as 32 connections can."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.parts.recording import tool_hooks

CONNECTIONS = 32


class Outcome(NamedTuple):
    answered: int
    refused: int
    per_s: float


def write_requests(file, session_ids, **fields):
    lines = (
        f"/api/sessions/{session_id}/hooks "
        + json.dumps(hook | {"tool_use_id": f"{hook['tool_use_id']}-{turn}"} | fields)
        for turn in range(8)
        for hook in tool_hooks()
        for session_id in session_ids
    )
    file.write_text("\n".join(lines))
    return file


def start(url, token, requests, seconds):
    script = Path(__file__).with_name("replay.lua")
    headers = ["-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json"]
    argv = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script, *headers, url]
    return subprocess.Popen([*argv, "--", requests], stdout=subprocess.PIPE, text=True)


def finish(process):
    answered, micros, refused, failed = map(int, process.communicate()[0].split()[-4:])
    assert failed == 0
    return Outcome(answered, refused, answered / micros * 1e6)
