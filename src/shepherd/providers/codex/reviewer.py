"""Codex as the reviewer: a read-only `codex exec` whose answer follows a JSON schema."""

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from shepherd.domain.launch import SIDECAR_URL
from shepherd.domain.prices import MessageUsage, Tokens
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.adapters.reports import Count
from shepherd.providers.codex import command, config
from shepherd.providers.parts import ReviewResult


class _Usage(msgspec.Struct):
    input_tokens: Count
    output_tokens: Count
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class CodexReviewer:
    def arguments(
        self, model: str | None, schema: Json, checkout: SessionRecord, files: Path
    ) -> list[str]:
        (schema_file := files / "verdict-schema.json").write_text(json.dumps(_strict(schema)))
        return [
            *("exec", "--json", "--ephemeral", "--sandbox", "read-only", "--ignore-rules"),
            *("-c", config.trust(checkout.own_workspace.path, "untrusted")),
            *("-c", "project_doc_max_bytes=0", "--disable", "hooks"),
            *(command.to_sidecar(SIDECAR_URL) if checkout.sandboxed else ()),
            *(("--model", model) if model else ()),
            *("--output-schema", str(schema_file), "-"),
        ]

    def variables(
        self, env: Mapping[str, str], checkout: SessionRecord, files: Path
    ) -> dict[str, str]:
        return {}

    def read_result(self, output: bytes, model: str | None, at: int) -> ReviewResult:
        """It exits with 0 whatever the answer is, and does not say which model it has used."""
        said, usage = output[-1_000:].decode(errors="replace"), []
        for line in output.splitlines():
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                event = json.loads(line)
                if event["type"] == "turn.completed":
                    tokens = _tokens(msgspec.convert(event["usage"], _Usage))
                    usage = [MessageUsage(f"review-{uuid.uuid4()}", model or "codex", at, tokens)]
                elif event["type"] == "turn.failed":
                    said = str(event["error"]["message"])
                elif event["item"]["type"] == "agent_message":
                    said = str(event["item"]["text"])
        answer = None
        with suppress(ValueError, RecursionError):
            answer = json.loads(said)
        return ReviewResult(answer, said, not usage, usage)


def _tokens(usage: _Usage) -> Tokens:
    read, written = usage.cached_input_tokens, usage.cache_write_input_tokens
    return Tokens(
        max(usage.input_tokens - read - written, 0), usage.output_tokens, read, written, 0
    )


def _strict(schema: Json) -> Json:
    """OpenAI's API takes only objects whose fields are all required, so the others may be null."""
    if "items" in schema:
        return schema | {"items": _strict(schema["items"])}
    if "properties" not in schema:
        return {"type": "string"} | schema
    fields: dict[str, Any] = {}
    for name, field in schema["properties"].items():
        nullable = {} if name in schema["required"] else {"type": [field["type"], "null"]}
        fields[name] = _strict(field) | nullable
    return schema | {"properties": fields, "required": list(fields), "additionalProperties": False}
