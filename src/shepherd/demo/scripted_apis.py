"""The scripted model's other APIs: OpenAI's Responses and Chat Completions, and Gemini's.

They play the same scripts. A `Bash` step becomes a call of the shell tool that the API's CLI has,
and any other tool is called by the name given. With Responses, an `input` that is a string makes a
free-form call, and `namespace` names the tool's group. An error step may have `fields` to add to
the error object. A later prompt without a script abandons the one in progress.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from shepherd.demo.scripts import DONE, as_turns, calls_in, example, new_id, parse
from shepherd.domain.responses import Json

# `input` includes `cached`, and `output` includes `reasoning`.
USAGE = {"input": 150, "cached": 50, "output": 20, "reasoning": 5}

# Text that a CLI adds in the user's name. It may quote a script, but never starts or ends one.
_INJECTED = re.compile(
    r"<(environment_context|subagent_notification|system-reminder|session_context|hook_context)>"
    r".*?</\1>",
    re.DOTALL,
)
_GOOGLE_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}

_Entry = tuple[Literal["user", "model", "tool"], str]


class _Reply(NamedTuple):
    text: str | None
    calls: list[Json]
    usage: dict[str, int]
    model: str


class Api(NamedTuple):
    read_entries: Callable[[Json], Iterator[_Entry]]
    write_events: Callable[[_Reply], Iterator[Json]]
    shell_call: Callable[[str], Json]
    trailer: str = ""

    def next_step(self, request: Json) -> Json:
        """A side request, such as the one for a title, plays no script."""
        schema = (request.get("generationConfig") or {}).get("responseJsonSchema")
        schema = schema or ((request.get("text") or {}).get("format") or {}).get("schema") or {}
        tools = request.get("tools") or any(item.get("tools") for item in request.get("input", []))
        if not tools or schema.get("required") == ["title"]:
            return {"say": example(schema) if schema else "Scripted"}
        turns: list[Json] = []
        previous = ""
        for role, text in self.read_entries(request):
            if role == "model" and previous != "model":
                turns = turns[1:]
            elif role == "user" and (typed := _INJECTED.sub("", text).strip()):
                turns = as_turns(parse(typed) or [])
            previous = role
        return turns[0] if turns else DONE

    def events(self, step: Json, model: str) -> list[Json]:
        calls = [
            self.shell_call(call["input"]["command"]) if call["tool"] == "Bash" else call
            for call in calls_in(step)
        ]
        say = step.get("say", None if calls else DONE["say"])
        text = say if say is None or isinstance(say, str) else json.dumps(say)
        return list(self.write_events(_Reply(text, calls, USAGE | step.get("usage", {}), model)))


def for_path(path: str) -> Api | None:
    return next((api for ending, api in _APIS.items() if path.endswith(ending)), None)


def error_body(step: Json) -> Json:
    status = step["error"]
    error = {
        "message": step.get("message", f"scripted error {status}"),
        "type": "scripted_error",
        "status": _GOOGLE_STATUSES.get(status, "INTERNAL"),
    }
    return {"error": error | step.get("fields", {})}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return str(content or "")


def _responses_entries(request: Json) -> Iterator[_Entry]:
    for item in request.get("input", []):
        kind = item.get("type", "message")
        if item.get("role") == "user":
            yield "user", _text(item.get("content"))
        elif kind == "agent_message" and "NEW_TASK" in _text(item["content"]):  # For a sub-agent.
            yield "user", item["content"][-1].get("encrypted_content", "")
        elif item.get("role") == "assistant" or kind.endswith("_call"):
            yield "model", ""
        elif kind.endswith("_output"):
            yield "tool", ""


def _responses_events(reply: _Reply) -> Iterator[Json]:
    items: list[Json] = []
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items += [{"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}]
    for call in reply.calls:
        given = call.get("input", {})
        item = {"id": new_id("fc"), "call_id": new_id("call"), "name": call["tool"]}
        item |= {"namespace": call["namespace"]} if "namespace" in call else {}
        if isinstance(given, str):
            items.append(item | {"type": "custom_tool_call", "input": given})
        else:
            items.append(item | {"type": "function_call", "arguments": json.dumps(given)})
    response = {"id": new_id("resp"), "model": reply.model}
    yield {"type": "response.created", "response": response}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = _openai_usage(reply.usage, "input", "output")
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def _chat_entries(request: Json) -> Iterator[_Entry]:
    for message in request.get("messages", []):
        if message.get("role") == "user":
            yield "user", _text(message.get("content"))
        else:
            yield "model" if message.get("role") == "assistant" else "tool", ""


def _chat_events(reply: _Reply) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": reply.text}
    for index, call in enumerate(reply.calls):
        function = {"name": call["tool"], "arguments": json.dumps(call.get("input", {}))}
        entry = {"index": index, "id": new_id("call"), "type": "function", "function": function}
        delta.setdefault("tool_calls", []).append(entry)
    chunk = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": reply.model}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}
    yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
    yield {**chunk, "choices": [end], "usage": _openai_usage(reply.usage, "prompt", "completion")}


def _openai_usage(usage: dict[str, int], sent: str, received: str) -> Json:
    return {
        f"{sent}_tokens": usage["input"],
        f"{sent}_tokens_details": {"cached_tokens": usage["cached"]},
        f"{received}_tokens": usage["output"],
        f"{received}_tokens_details": {"reasoning_tokens": usage["reasoning"]},
        "total_tokens": usage["input"] + usage["output"],
    }


def _gemini_entries(request: Json) -> Iterator[_Entry]:
    for content in request.get("contents", []):
        for part in content.get("parts", []):
            if content.get("role") == "model":
                yield "model", ""
            else:
                yield ("user", part["text"]) if "text" in part else ("tool", "")


def _gemini_events(reply: _Reply) -> Iterator[Json]:
    parts: list[Json] = [] if reply.text is None else [{"text": reply.text}]
    for call in reply.calls:
        parts.append({"functionCall": {"name": call["tool"], "args": call.get("input", {})}})
    usage = {
        "promptTokenCount": reply.usage["input"],
        "cachedContentTokenCount": reply.usage["cached"],
        "candidatesTokenCount": reply.usage["output"] - reply.usage["reasoning"],
        "thoughtsTokenCount": reply.usage["reasoning"],
        "totalTokenCount": reply.usage["input"] + reply.usage["output"],
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage, "responseId": new_id("resp")}


_GEMINI = Api(
    _gemini_entries,
    _gemini_events,
    lambda command: {"tool": "run_shell_command", "input": {"command": command}},
)
_APIS = {
    "/responses": Api(
        _responses_entries,
        _responses_events,
        lambda command: {"tool": "exec_command", "input": {"cmd": command}},
    ),
    "/chat/completions": Api(
        _chat_entries,
        _chat_events,
        lambda command: {"tool": "bash", "input": {"command": command, "description": "Run it"}},
        "data: [DONE]\n\n",
    ),
    ":streamGenerateContent": _GEMINI,
    ":generateContent": _GEMINI,
}
