"""One turn of the real Claude Code, recorded for others to replay."""

import json
from functools import cache

from shepherd.demo.scripted_model import bash
from tests.harness import Shepherd, gate


@cache
def recording():
    """Return the turn's hooks in order, its screens, and a line of its transcript."""
    with Shepherd() as shepherd:
        shepherd.serve().user_settings(permissions={"allow": ["Bash", "Edit", "Write"]})
        text = "".join(f"def step_{n}():\n    return {n}\n" for n in range(20))
        steps = [
            bash("git log --stat"),
            tool("Read", file_path="README.md"),
            tool("Write", file_path="steps.py", content=text),
            bash("grep -n return steps.py"),
            tool("Read", file_path="steps.py"),
            tool("Edit", file_path="steps.py", old_string="return 19", new_string="return 20"),
            bash("git status"),
            bash(gate("recorded")),
        ]
        session = shepherd.start(*steps)
        shepherd.shows(session, "sleep 0.2; done\n")
        working = shepherd.screen(session)
        shepherd.open_gate("recorded")
        shepherd.reaches(session, "done/finished")
        shepherd.shows(session, "? for shortcuts")
        (transcript,) = shepherd.claude_config.glob("projects/*/*.jsonl")
        lines = map(json.loads, transcript.read_text().splitlines())
        return {
            "hooks": [event["payload"] for event in shepherd.events(session)],
            "screens": {"busy": working, "idle": shepherd.screen(session)},
            "line": next(line for line in lines if line["type"] == "assistant"),
        }


def tool(name, **given):
    return {"tool": name, "input": given}


def tool_hooks():
    return [hook for hook in recording()["hooks"] if "tool_use_id" in hook]
