"""A scripted stand-in for the Anthropic Messages API, for driving the real Claude Code CLI.

The script rides in the prompt. The latest user message that contains ``STEPS: [...]`` (JSON)
is played one step per model turn; after the last step, or with no script, the model says "done".

    Fix it. STEPS: [{"tool": "Bash", "input": {"command": "ls"}}, {"say": "All good."}]

Steps:

    {"tool": NAME, "input": {...}}  call a tool (any name, including Agent and mcp__x__y)
    {"tools": [{"tool": ...}, ...]} call several tools in one message
    {"say": TEXT}                   answer and end the turn; later steps wait for the next request
    {"sleep": SECONDS}              wait, then play the next step in the same turn
    {"error": STATUS}               fail, retries included, until the user sends another prompt

Keys combine: {"say": ..., "tool": ...} is one message with two blocks, and "sleep" delays any
step. Any step may also carry "headers" (response headers) and "usage" (token counts); an error
may carry "message". A sub-agent plays the script found in its own prompt. An interruption (Esc,
or "No" in a dialog) abandons the script.

The server keeps no state: the position in the script is derived from the conversation.
It also serves the APIs of `scripted_apis`, for the other agent CLIs.
"""

import json
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from shepherd.demo import scripted_apis
from shepherd.demo.scripts import DONE, as_turns, calls_in, example, new_id, parse
from shepherd.domain.responses import Json

USAGE = {
    "input_tokens": 100,
    "output_tokens": 20,
    "cache_creation_input_tokens": 10,
    "cache_creation": {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 0},
    "cache_read_input_tokens": 50,
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}

# Text that Claude Code adds to user messages. It may quote a script but never starts one.
_INJECTED = re.compile(r"<(system-reminder|task-notification)>.*?</\1>", re.DOTALL)
_PLAN_FILE = "$PLAN_FILE"
_NAMED_PLAN_FILE = re.compile(r"/[^\s\"]+/plans/[\w-]+\.md")
_COMPACTION = "Your task is to create a detailed summary of"
_INTERRUPTED = "[Request interrupted by user"
_MID_TURN = "The user sent a new message while you were working"


def script(*steps: Json) -> str:
    """Return the text that plays these steps when it is part of a prompt."""
    return f"STEPS: {json.dumps(steps, ensure_ascii=False)}"


def bash(command: str, **more: Any) -> Json:
    return {"tool": "Bash", "input": {"command": command, **more}}


def subagent(description: str, *steps: Json) -> Json:
    call = {"description": description, "subagent_type": "general-purpose"}
    return {"tool": "Agent", "input": {**call, "prompt": f"{description}. {script(*steps)}"}}


def question(text: str, options: dict[str, str], *, several: bool = False) -> Json:
    """Return one question for `ask`. ``options`` maps each label to its description."""
    listed = [{"label": label, "description": about} for label, about in options.items()]
    return {"question": text, "header": "Choice", "multiSelect": several, "options": listed}


def ask(*questions: Json) -> Json:
    return {"tool": "AskUserQuestion", "input": {"questions": list(questions)}}


def plan(text: str) -> list[Json]:
    """Return the steps that present a plan: it goes in the file that Claude Code has named."""
    write = {"tool": "Write", "input": {"file_path": _PLAN_FILE, "content": text}}
    return [write, {"tool": "ExitPlanMode", "input": {}}]


def _user_texts(message: Json) -> list[str]:
    """Return what the user wrote in a message, without tool results or injected text."""
    content = message.get("content", [])
    if message.get("role") != "user":
        return []
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    texts = (_INJECTED.sub("", b["text"]).strip() for b in content if b.get("type") == "text")
    return [text for text in texts if text]


def _pending_step(messages: list[Json]) -> Json:
    """Replay the conversation to find the step that is due."""
    turns: list[Json] = []
    for message in messages:
        if message.get("role") == "assistant":
            turns = turns[1:]
        for text in _user_texts(message):
            if (steps := parse(text)) is not None:
                turns = as_turns(steps)
            elif text.startswith(_INTERRUPTED):
                turns = []
            elif turns and "error" in turns[0] and not text.startswith(_MID_TURN):
                turns = turns[1:]  # the turn failed and the user has prompted again
    return turns[0] if turns else DONE


def next_step(request: Json) -> Json:
    """Choose the step that answers a /v1/messages request."""
    messages = request.get("messages", [])
    schema = ((request.get("output_config") or {}).get("format") or {}).get("schema")
    if schema:  # a side request, such as the one for a session title
        return {"say": json.dumps(example(schema))}
    if any(_COMPACTION in text for message in messages[-2:] for text in _user_texts(message)):
        return {"say": "<summary>A scripted conversation.</summary>"}
    step = _pending_step(messages)
    if not request.get("tools") and ("tool" in step or "tools" in step):
        return DONE
    if step.get("input", {}).get("file_path") == _PLAN_FILE:
        named = _NAMED_PLAN_FILE.findall(json.dumps(request, ensure_ascii=False))
        return {**step, "input": {**step["input"], "file_path": named[-1] if named else ""}}
    return step


def _message(step: Json, model: str) -> Json:
    calls = calls_in(step)
    content: list[Json] = []
    if "say" in step or not calls:
        content.append({"type": "text", "text": step.get("say", DONE["say"])})
    for call in calls:
        use = {"type": "tool_use", "id": new_id("toolu"), "name": call["tool"]}
        content.append({**use, "input": call.get("input", {})})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {**USAGE, **step.get("usage", {})},
    }


def _events(message: Json) -> Iterator[Json]:
    """Yield the server-sent events that stream a message."""
    usage = message["usage"]
    start: Json = {**message, "content": [], "stop_reason": None}
    start["usage"] = {**usage, "output_tokens": 1}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


class ScriptedModel(ThreadingHTTPServer):
    """The server, on a free loopback port. ``requests`` has the last {"path", "headers", "body"}.

    Header names are lower-cased; ``body`` is the decoded JSON, or None.
    """

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: deque[Json] = deque(maxlen=100)


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = self._record()
        path = urlsplit(self.path).path
        if (api := scripted_apis.for_path(path)) and isinstance(body, dict):
            self._play_other(api, body, stream=not path.endswith(":generateContent"))
        elif path not in ("/v1/messages", "/v1/messages/count_tokens"):
            self._send_error({"error": 404})
        elif not isinstance(body, dict):
            self._send_error({"error": 400, "message": "the body must be a JSON object"})
        elif path.endswith("count_tokens"):
            self._send(200, json.dumps({"input_tokens": USAGE["input_tokens"]}))
        else:
            self._play(body)

    def do_GET(self) -> None:
        self._record()
        # With 426, Codex gives up its WebSocket and uses HTTP at once.
        self._send_error({"error": 426 if "Upgrade" in self.headers else 404})

    def do_HEAD(self) -> None:
        self._record()
        self._send(200, "")

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet; ``requests`` is the log."""

    def _record(self) -> Any:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append({"path": self.path, "headers": headers, "body": body})
        return body

    def _play(self, request: Json) -> None:
        step = next_step(request)
        time.sleep(step.get("sleep", 0))
        if "error" in step:
            self._send_error(step)
            return
        message = _message(step, request.get("model", "scripted"))
        headers = {"request-id": new_id("req"), **step.get("headers", {})}
        if request.get("stream"):
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
            self._send(200, "".join(events), {"Content-Type": "text/event-stream", **headers})
        else:
            self._send(200, json.dumps(message), headers)

    def _play_other(self, api: scripted_apis.Api, request: Json, *, stream: bool) -> None:
        step = api.next_step(request)
        time.sleep(step.get("sleep", 0))
        headers = step.get("headers", {})
        if "error" in step:
            self._send(step["error"], json.dumps(scripted_apis.error_body(step)), headers)
            return
        events = api.events(step, request.get("model", "scripted"))
        if stream:
            text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + api.trailer
            self._send(200, text, {"Content-Type": "text/event-stream", **headers})
        else:
            self._send(200, json.dumps(events[0]), headers)

    def _send_error(self, step: Json) -> None:
        status = step["error"]
        error = {
            "type": ERROR_TYPES.get(status, "api_error"),
            "message": step.get("message", f"scripted error {status}"),
        }
        self._send(status, json.dumps({"type": "error", "error": error}), step.get("headers"))

    def _send(self, status: int, text: str, headers: Json | None = None) -> None:
        data = text.encode()
        with suppress(ConnectionError):  # The CLI was interrupted or has exited.
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
                self.send_header(name, str(value))
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
