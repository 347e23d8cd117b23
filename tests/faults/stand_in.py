"""A light stand-in for Claude Code, run as a script with the same arguments.

It plays the Bash steps of a script, and acts as the real one does towards hooks, the status file,
the transcript and the screen. Unlike the real one, it can say which hooks were acknowledged.
"""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import tty
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

RULE, DASHES = "─" * 100, "╌" * 100
KEY = re.compile(r"\x1b\[200~(?P<paste>.*?)\x1b\[201~|\x1b\[[AB]|\x1b$|[^\x1b]", re.DOTALL)
DEAF_S = 0.3  # A dialog ignores keys for a moment after it is drawn.


def option(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


def new_id():
    return os.urandom(8).hex()


class Agent:
    def __init__(self):
        self.hooks = json.loads(option("--settings"))["hooks"]
        self.conversation = option("--session-id") or option("--resume")
        self.cwd, config = Path.cwd(), Path(os.environ["CLAUDE_CONFIG_DIR"])
        self.ledger = Path(os.environ["LEDGERS"], str(self.cwd).replace("/", "_"))
        self.status_file = config / "sessions" / f"{os.getpid()}.json"
        new = config / "projects" / self.cwd.name / f"{self.conversation}.jsonl"
        self.transcript = next(config.glob(f"projects/*/{new.name}"), new)
        for path in (self.status_file, self.transcript):
            path.parent.mkdir(parents=True, exist_ok=True)
        self.state, self.in_order = threading.RLock(), threading.Lock()
        self.status = self.prompt_id = self.asking = None
        self.draft, self.lines, self.selected, self.asked_at = "", [], 0, 0
        self.prompts, self.decisions = queue.SimpleQueue(), queue.SimpleQueue()

    # What others see

    def note(self, what, **more):
        append(self.ledger, {"at": time.time(), "what": what, **more})

    def post(self, event, **fields):
        """Return the hook's response, or None if there was none in time."""
        hook, number = self.hooks[event][0]["hooks"][0], new_id()
        body = {"session_id": self.conversation, "hook_event_name": event, "cwd": str(self.cwd)}
        body |= {"prompt_id": self.prompt_id, "number": number, **fields}
        address, _, path = hook["url"].removeprefix("http://").partition("/")
        data = json.dumps(body).encode()
        head = (
            f"POST /{path} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {len(data)}\r\n"
            f"Authorization: Bearer {os.environ['SHEPHERD_TOKEN']}\r\n"
            "Content-Type: application/json\r\nConnection: close\r\n\r\n"
        )
        self.note("sent", hook=body)
        with (
            suppress(OSError, ValueError),
            socket.create_connection(tuple(address.split(":")), hook["timeout"]) as connection,
        ):
            connection.sendall(head.encode() + data)
            head, _, answer = connection.makefile("rb").read().partition(b"\r\n\r\n")
            if head.startswith(b"HTTP/1.1 200"):
                self.note("acknowledged", number=number)
                return json.loads(answer or b"{}")
        return None

    def hook(self, event, **fields):
        with self.in_order:
            self.post(event, **fields)

    def report(self, status):
        with self.state:
            self.status = status
            report = {"sessionId": self.conversation, "kind": "interactive", "status": status}
            report |= {"statusUpdatedAt": int(time.time() * 1000), "cwd": str(self.cwd)}
            report |= {"waitingFor": "permission prompt"} if status == "waiting" else {}
            self.note("is", status=status)
            with suppress(OSError):
                self.status_file.write_text(json.dumps(report))
            self.draw()

    def draw(self):
        with self.state:
            lines = self.lines[-8:] + (["✻ Working…"] if self.status == "busy" else [])
            if self.asking:
                marks = ["❯" if n == self.selected else " " for n in (0, 1)]
                lines += [RULE, " Bash command", DASHES, f" {self.asking}", DASHES]
                lines += [" Do you want to proceed?", f" {marks[0]} 1. Yes", f" {marks[1]} 2. No"]
                lines += ["", " Send or clear your message" if self.draft else " esc to cancel"]
            if self.draft or not self.asking:
                folded = len(self.draft) > 800 or self.draft.count("\n") > 2
                box = "[Pasted text #1]" if folded else self.draft.replace("\n", "\r\n  ")
                footer = "esc to interrupt" if self.status == "busy" else "? for shortcuts"
                lines += [RULE, f"❯\xa0{box}", RULE, f"  {footer}"]
            with suppress(OSError):
                os.write(1, ("\x1b[H\x1b[J" + "\r\n".join(lines)).encode())

    # The keyboard

    def read_keys(self):
        typed = ""
        with suppress(OSError):
            while data := os.read(0, 65_536):
                typed += data.decode(errors="replace")
                while key := KEY.match(typed):
                    typed = typed[key.end() :]
                    self.press(key[0], key["paste"])
                    self.draw()

    def press(self, key, paste):
        if paste is not None:
            self.note("typed", text=paste)
            self.draft += paste
        elif key == "\x03":
            self.draft = ""
        elif key == "\r" and self.draft:
            text, self.draft = self.draft, ""
            self.submit(text)
        elif self.asking and not self.draft and time.monotonic() > self.asked_at + DEAF_S:
            if key in ("\x1b[A", "\x1b[B"):
                self.selected = int(key == "\x1b[B")
            elif key in ("\r", "\x1b"):
                yes = key == "\r" and self.selected == 0
                self.decisions.put((self.asking, "allow" if yes else "interrupt"))

    def submit(self, text):
        with self.state:
            mid_turn = self.status != "idle"
            self.prompt_id = self.prompt_id if mid_turn else new_id()
            self.lines.append(f"❯ {text[:30]!r}")
            self.report(self.status if mid_turn else "busy")
        said = {"type": "user", "message": {"content": text}, "uuid": new_id(), "parentUuid": None}
        said["timestamp"] = datetime.now(UTC).isoformat()
        self.hook("UserPromptSubmit", prompt=text)
        append(self.transcript, {"type": "queue-operation", "content": text} if mid_turn else said)
        self.prompts.put(text)

    # Turns

    def work(self):
        while True:
            commands = commands_in(self.prompts.get())
            self.report("busy")
            while commands and self.call(commands.pop(0)):
                while not self.prompts.empty():  # They join the turn with a tool's result.
                    commands += commands_in(self.prompts.get())
            if self.lines[-1].startswith("  ⎿"):
                self.hook("Interrupt", source="user", reason="permission_denied")
            else:
                self.lines.append("● done")
                self.hook("Stop", last_assistant_message="done", background_tasks=[])
            self.report("idle" if self.prompts.empty() else "busy")

    def call(self, command):
        """Return whether the turn goes on."""
        tool = {"tool_name": "Bash", "tool_input": {"command": command}}
        call = {**tool, "tool_use_id": f"toolu_{new_id()}"}
        self.hook("PreToolUse", **call)
        decision = self.ask(command, tool) if "/ask " in command else "allow"
        if decision == "allow":
            done = subprocess.run(command.split(), stdin=subprocess.DEVNULL, capture_output=True)
            output = {"stdout": "." * 3_000}  # So that the spool and the database need new pages.
            event = "PostToolUseFailure" if done.returncode else "PostToolUse"
            self.hook(event, **call, tool_response=output)
        self.lines.append("  ⎿  Interrupted" if decision == "interrupt" else f"● {decision}")
        return decision != "interrupt"

    def ask(self, command, tool):
        """Take the first answer, from the held hook or from the keyboard."""

        def hold():
            if response := self.post("PermissionRequest", **tool):
                decision = response["hookSpecificOutput"]["decision"]
                self.decisions.put((command, decision["behavior"]))

        threading.Thread(target=hold, daemon=True).start()
        self.asking, self.selected, self.asked_at = command, 0, time.monotonic()
        self.report("waiting")
        while (answer := self.decisions.get())[0] != command:
            pass
        self.asking = None
        self.report("busy")
        return answer[1]

    def leave(self, *_):
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        self.post("SessionEnd", reason="other")
        self.status_file.unlink(missing_ok=True)
        os._exit(0)


def append(path, entry):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        file.write(json.dumps(entry).encode() + b"\n")


def commands_in(prompt):
    script = prompt.partition("STEPS: ")[2]
    return [step["input"]["command"] for step in json.JSONDecoder().raw_decode(script or "[]")[0]]


def main():
    agent = Agent()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, agent.leave)
    agent.note("is", status="starting")
    tty.setraw(0)
    os.write(1, b"\x1b[?1049h\x1b[?2004h")
    agent.hook("SessionStart", source="resume" if option("--resume") else "startup")
    agent.report("idle")
    threading.Thread(target=agent.work, daemon=True).start()
    if option("--"):
        agent.submit(option("--"))
    agent.read_keys()
    agent.leave()


if __name__ == "__main__":
    main()
