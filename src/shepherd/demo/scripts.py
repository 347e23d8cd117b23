"""Reads the script in a prompt. `scripted_model` describes its steps."""

import json
import re
import uuid
from typing import Any

from shepherd.domain.responses import Json

DONE: Json = {"say": "done"}
_MARKER = re.compile(r"STEPS:\s*(?=\[)")


def parse(text: str) -> list[Json] | None:
    """Return the first script in the text; one nested inside it belongs to a sub-agent."""
    marker = _MARKER.search(text)
    if marker is None:
        return None
    try:
        steps, _ = json.JSONDecoder(strict=False).raw_decode(text, marker.end())
    except ValueError as error:
        return [{"say": f"bad script: {error}"}]
    if not all(isinstance(step, dict) for step in steps):
        return [{"say": "bad script: every step must be an object"}]
    return list(steps)


def as_turns(steps: list[Json]) -> list[Json]:
    """Fold each bare sleep into the step after it, leaving one entry per model turn."""
    turns: list[Json] = []
    delay = 0.0
    for step in [*steps, DONE]:
        delay += step.get("sleep", 0)
        if set(step) != {"sleep"}:
            turns.append({**step, "sleep": delay})
            delay = 0.0
    return turns


def calls_in(step: Json) -> list[Json]:
    return [step] if "tool" in step else list(step.get("tools", []))


def example(schema: Json) -> Any:
    """Return a simple value that fits a JSON schema."""
    kind = str(schema.get("type")).lower()
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "object":
        return {name: example(field) for name, field in schema.get("properties", {}).items()}
    values = {"string": "Scripted", "boolean": False, "integer": 0, "number": 0, "array": []}
    return values.get(kind)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
