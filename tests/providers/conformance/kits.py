"""What the conformance stories need to know of each real CLI."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from shepherd.demo import scripted_model
from shepherd.demo.scripted_model import script
from shepherd.demo.stage import DUMMY_KEY
from shepherd.providers.opencode.private_config import NO_DOWNLOADS
from tests.harness import agent_cli, eventually

QUESTION = "Which colour?"
COLOURS = {"Red": "Warm", "Blue": "Cold"}
_OPTIONS = [{"label": label, "description": about} for label, about in COLOURS.items()]


def put_node_on_path(stage):
    stage.env["PATH"] += os.pathsep + str(Path(shutil.which("node")).parent)


class Claude:
    name = "claude"
    key = DUMMY_KEY
    question_mode = "manual"

    def configure(self, stage):
        stage.without_titles().env["CLAUDE_CODE_MAX_RETRIES"] = "0"

    def config_files(self, stage):
        return [stage.claude_config / "settings.json"]

    def unconfined(self, command):
        return scripted_model.bash(command)

    def ask(self):
        return scripted_model.ask(scripted_model.question(QUESTION, COLOURS))

    def subagent(self, *steps):
        return scripted_model.subagent("kid", *steps)

    def own_tool(self, name, **arguments):
        return {"tool": f"mcp__shepherd__{name}", "input": arguments}

    def limit(self):
        return {"error": 429}

    def allow_in_terminal(self, stage, session, command):
        stage.choose_in_terminal(session, "1")

    def own_token_total(self, stage, session):
        """Each line of a message repeats its counts."""
        by_message = {}
        for path in stage.claude_config.glob(f"projects/*/{session['conversationId']}*"):
            for file in [path] if path.is_file() else path.rglob("*.jsonl"):
                lines = map(json.loads, file.read_text().splitlines())
                for message in (line["message"] for line in lines if line["type"] == "assistant"):
                    counts = message["usage"].items()
                    by_message[message["id"]] = sum(n for k, n in counts if k.endswith("_tokens"))
        return sum(by_message.values())


class Codex:
    name = "codex"
    key = "dummy-key-for-the-scripted-codex-model"
    question_mode = "plan"  # In other modes it does not wait for the answer.

    def configure(self, stage):
        put_node_on_path(stage)
        stage.env |= {"SHEPHERD_CODEX": str(agent_cli("codex")), "SCRIPTED_KEY": self.key}
        self.home(stage).mkdir()
        self.config_files(stage)[0].write_text(f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "{stage.model.url}/v1"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0

# Codex writes these by itself unless they are there.
[tui]
screen_reader_detection_done = true
model_availability_nux = {{ "gpt-6.1-sol" = 99 }}
""")

    def home(self, stage):
        return Path(stage.env["HOME"], ".codex")

    def config_files(self, stage):
        return [self.home(stage) / "config.toml"]

    def unconfined(self, command):
        """Return a command that runs outside the CLI's own sandbox."""
        leave = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return {"tool": "exec_command", "input": {"cmd": command, **leave}}

    def ask(self):
        asked = {"id": "c", "header": "Choice", "question": QUESTION, "options": _OPTIONS}
        return {"tool": "request_user_input", "input": {"questions": [asked]}}

    def subagent(self, *steps):
        task = {"task_name": "kid", "message": script(*steps)}
        return {"tool": "spawn_agent", "namespace": "collaboration", "input": task}

    def own_tool(self, name, **arguments):
        return {"tool": name, "namespace": "mcp__shepherd", "input": arguments}

    def limit(self):
        return {"error": 429, "fields": {"type": "usage_limit_reached"}}

    def allow_in_terminal(self, stage, session, command):
        stage.shows(session, "Would you like to run")
        stage.press_until_gone(session, "y", "Would you like to run")

    def own_token_total(self, stage, session):
        files = self.home(stage).glob("sessions/**/*.jsonl")
        lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        records = [line["payload"] for line in lines if line["type"] == "token_usage_record"]
        ours = (r for r in records if r["session_id"] == session["conversationId"])
        return sum({r["response_id"]: r["usage"]["total_tokens"] for r in ours}.values())


class OpenCode:
    name = "opencode"
    key = "dummy-key-for-the-scripted-opencode-model"
    question_mode = "manual"

    def configure(self, stage):
        stage.env |= {"SHEPHERD_OPENCODE": str(agent_cli("opencode")), "OPENCODE_KEY": self.key}
        stage.env |= NO_DOWNLOADS
        options = {"baseURL": f"{stage.model.url}/v1", "apiKey": "{env:OPENCODE_KEY}"}
        sees = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
        service = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": sees}}
        (config,) = self.config_files(stage)
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps({"model": "scripted/m", "provider": {"scripted": service}}))

    def config_files(self, stage):
        return [Path(stage.env["HOME"], ".config/opencode/opencode.json")]

    def unconfined(self, command):
        return scripted_model.bash(command)

    def ask(self):
        asked = {"header": "Choice", "question": QUESTION, "options": _OPTIONS}
        return {"tool": "question", "input": {"questions": [asked]}}

    def subagent(self, *steps):
        task = {"description": "kid", "subagent_type": "general", "prompt": script(*steps)}
        return {"tool": "task", "input": task}

    def own_tool(self, name, **arguments):
        return {"tool": f"shepherd_{name}", "input": arguments}

    def limit(self):
        return {"error": 429, "headers": {"retry-after": "3600"}}

    def allow_in_terminal(self, stage, session, command):
        """A second Enter could reach the next dialog, so it waits for this one to go."""
        dialog = f"┃\n  ┃  $ {command}\n  ┃\n  ┃\n  ┃   Allow once"
        eventually(lambda: dialog in stage.screen(session))
        stage.press_until_gone(session, "Enter", dialog)

    def own_token_total(self, stage, session):
        path = Path(stage.env["HOME"], ".local/share/opencode/opencode.db")
        kinds = ("input", "output", "reasoning", "cache_read", "cache_write")
        total = " + ".join(f"tokens_{kind}" for kind in kinds)
        query = f"SELECT sum({total}) FROM session WHERE ? IN (id, parent_id)"
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            return database.execute(query, [session["conversationId"]]).fetchone()[0]


KITS = {kit.name: kit for kit in (Claude(), Codex(), OpenCode())}
ADAPTED = {name: kit for name, kit in KITS.items() if name != "claude"}
