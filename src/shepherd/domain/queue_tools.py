"""The agent's interface to the build queue: a system prompt, and two MCP tools."""

import json
from collections.abc import Sequence
from typing import get_args

from shepherd.domain import build_queue, mcp
from shepherd.domain.responses import Json, StepStatus

WRITE, STEP = "queue_write", "queue_step"
TOOL_NAMES = (f"mcp__shepherd__{WRITE}", f"mcp__shepherd__{STEP}")

DIRECTIVE = f"""\
This session has a build queue, which its user supervises through Shepherd.
1. First read what you need, and write your plan as a list of steps with the tool {TOOL_NAMES[0]}.
2. Until the user approves the steps you cannot change files: only reading tools and simple \
read-only commands work. Unless the tool says that the steps are approved, end your turn and wait.
3. Then work through the approved steps in order. Call {TOOL_NAMES[1]} with `active` when you \
start one, and with `done` or `skipped` when you end it.
4. If the plan must change, write it again, keeping the ids of the steps that stay. New or changed \
steps need approval again. You cannot approve them yourself."""

_STATUS = {"type": "string", "enum": list(get_args(StepStatus))}
_STEP = {
    "type": "object",
    "required": ["title"],
    "properties": {
        "id": {"type": "string", "description": "Keep it to keep the step's status."},
        "title": {"type": "string", "maxLength": build_queue.MAX_TITLE_CHARS},
        "detail": {"type": "string", "maxLength": build_queue.MAX_DETAIL_CHARS},
        "status": _STATUS,
    },
}
STEPS_SCHEMA = {"type": "array", "maxItems": build_queue.MAX_STEPS, "items": _STEP}
TOOLS: list[Json] = [
    {
        "name": WRITE,
        "description": "Replace all steps of the build queue. New or changed ones need approval.",
        "inputSchema": {
            "type": "object",
            "required": ["steps"],
            "properties": {"steps": STEPS_SCHEMA},
        },
    },
    {
        "name": STEP,
        "description": "Set the status of one step of the approved build queue.",
        "inputSchema": {
            "type": "object",
            "required": ["stepId", "status"],
            "properties": {"stepId": {"type": "string"}, "status": _STATUS},
        },
    },
]


def queue_reply(call: mcp.ToolCall, queue: Json, passed_over: Sequence[str] = ()) -> Json:
    """``passed_over`` has the ids of the user's steps that the agent has skipped."""
    if queue["approved"]:
        advice = "The steps are approved."
    else:
        advice = "The steps wait for the user's approval. End your turn; you will be told to go on."
    if passed_over:
        advice += (
            " The user has edited them, and these earlier steps are still to do: "
            f"{', '.join(passed_over)}. Do them first."
        )
        queue = {**queue, "note": advice}  # Claude Code shows the model only the structured part.
    texts = (json.dumps(queue, ensure_ascii=False), advice)
    content = [{"type": "text", "text": text} for text in texts]
    return mcp.reply(call.request_id, {"content": content, "structuredContent": queue})
