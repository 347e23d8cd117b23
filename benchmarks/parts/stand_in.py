"""A light stand-in for Claude Code: `stand_in.py RECORDING ARGS`.

It runs in a real pane behind a real sidecar. SIGUSR1 makes it replay the recorded turn over and
over, one hook a second, and keep up its screen, status file and transcript as the real one does.
SIGUSR2 ends the turn. Each hook carries the time at which it was sent.
"""

import json
import os
import random
import signal
import socket
import sys
import time
from itertools import count
from pathlib import Path

WORK, REST = signal.SIGUSR1, signal.SIGUSR2


class StandIn:
    def __init__(self, recording, options):
        self.recording, self.conversation = recording, options["--session-id"]
        url = json.loads(options["--settings"])["hooks"]["Stop"][0]["hooks"][0]["url"]
        address, _, path = url.removeprefix("http://").partition("/")
        self.head = (
            f"POST /{path} HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {os.environ['SHEPHERD_TOKEN']}\r\nContent-Length: "
        ).encode()
        self.sidecar = socket.create_connection(address.split(":"))
        config = Path(os.environ["CLAUDE_CONFIG_DIR"])
        self.status_file = config / "sessions" / f"{os.getpid()}.json"
        self.transcript = config / "projects" / Path.cwd().name / f"{self.conversation}.jsonl"
        for file in (self.status_file, self.transcript):
            file.parent.mkdir(parents=True, exist_ok=True)
        self.turns = count()

    def run(self):
        start, *turn = self.recording["hooks"]
        self.post(start)
        self.become("idle")
        while True:
            if signal.sigwait({WORK, REST}) == WORK:
                time.sleep(random.random())
                while self.play(turn):
                    pass

    def play(self, turn):
        """Play one turn, and say whether to go on."""
        number, go_on = next(self.turns), True
        self.become("busy")
        for hook in turn[:-1]:
            ids = {
                key: f"{hook[key]}-{number}" for key in hook.keys() & {"tool_use_id", "prompt_id"}
            }
            self.post(hook | ids)
            if hook["hook_event_name"] == "PreToolUse":
                self.write_transcript(f"{self.conversation}-{ids['tool_use_id']}")
            if not (go_on := self.pause()):
                break
            self.draw("busy")
        self.post(turn[-1])
        self.become("idle")
        return go_on and self.pause()

    def pause(self):
        time.sleep(1)
        return not (REST in signal.sigpending() and signal.sigwait({REST}))

    def post(self, hook):
        hook = hook | {"session_id": self.conversation, "sent_ns": time.time_ns()}
        body = json.dumps(hook).encode()
        self.sidecar.sendall(b"%b%d\r\n\r\n%b" % (self.head, len(body), body))
        assert self.sidecar.recv(4_096).startswith(b"HTTP/1.1 200")

    def become(self, status):
        since = time.time_ns() // 1_000_000
        report = {"sessionId": self.conversation, "status": status, "statusUpdatedAt": since}
        self.status_file.write_text(json.dumps(report))
        self.draw(status)

    def draw(self, status):
        print(f"\x1b[H\x1b[J{self.recording['screens'][status].rstrip()}", end="", flush=True)

    def write_transcript(self, message_id):
        line = self.recording["line"]
        with self.transcript.open("a") as file:
            print(json.dumps(line | {"message": line["message"] | {"id": message_id}}), file=file)


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, {WORK, REST})
    recorded = json.loads(Path(sys.argv[1]).read_bytes())
    StandIn(recorded, dict(zip(sys.argv[2:], sys.argv[3:], strict=False))).run()
