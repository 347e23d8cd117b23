"""Claude Code as the reviewer: a read-only `claude -p` whose answer follows a JSON schema."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from shepherd.domain.prices import MessageUsage, Tokens
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.policies import managed_mcp_file
from shepherd.providers.claude.usage_lines import Count, Name
from shepherd.providers.parts import ReviewResult


class _ModelUsage(msgspec.Struct, rename="camel"):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0


class _Run(msgspec.Struct):
    num_turns: Annotated[int, msgspec.Meta(ge=1, le=1_000)]
    by_model: dict[Name, _ModelUsage] = msgspec.field(name="modelUsage")


class ClaudeReviewer:
    def arguments(
        self, model: str | None, schema: Json, checkout: SessionRecord, files: Path
    ) -> list[str]:
        # An administrator's servers cannot be left out, so their tools are denied instead.
        no_mcp = ("--disallowedTools", "mcp__*") if managed_mcp_file() else ("--strict-mcp-config",)
        return [
            *("-p", "--output-format", "json", "--json-schema", json.dumps(schema)),
            *("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", *no_mcp),
            *("--setting-sources", "user", "--settings", '{"disableAllHooks": true}'),
            *("--no-session-persistence", *(("--model", model) if model else ())),
        ]

    def variables(
        self, env: Mapping[str, str], checkout: SessionRecord, files: Path
    ) -> dict[str, str]:
        return {}

    def read_result(self, output: bytes, model: str | None, at: int) -> ReviewResult:
        """Neither the exit code nor `subtype` shows whether there is an answer."""
        result = _result_in(output)
        said = str(result.get("result") or result.get("subtype") or "")
        answer, is_error = result.get("structured_output"), bool(result.get("is_error"))
        return ReviewResult(answer, said, is_error, _usage_of(result, at))


def _result_in(output: bytes) -> Json:
    """Find the result object in the run's output, which may also contain warnings."""
    for line in reversed(output.splitlines()):
        try:
            result = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(result, dict) and result.get("type") == "result":
            return result
    return {"result": output[-1_000:].decode(errors="replace")}


def _usage_of(result: Json, at: int) -> list[MessageUsage]:
    """Spread the totals over the turns, because a token's price depends on its prompt's length."""
    try:
        run = msgspec.convert(result, _Run)
    except msgspec.ValidationError:
        return []
    turns, counted = run.num_turns, []
    for model, usage in run.by_model.items():
        totals = (*msgspec.structs.astuple(usage), 0)
        for turn in range(turns):
            tokens = Tokens(*((total + turn) // turns for total in totals))
            counted.append(MessageUsage(f"review-{uuid.uuid4()}", model, at, tokens))
    return counted
