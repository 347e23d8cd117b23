"""OpenCode as the reviewer: `opencode run` with an agent that can only read the checkout.

It runs in another folder, because in the checkout it would run any plugin that the author has left.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.domain.prices import MessageUsage, Tokens
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.adapters.reports import Usage
from shepherd.providers.opencode import config, rewrites
from shepherd.providers.opencode.conversations import MALFORMED, usage_of
from shepherd.providers.parts import ReviewResult

_AGENT = "shepherd-reviewer"


class OpenCodeReviewer:
    def arguments(
        self, model: str | None, schema: Json, checkout: SessionRecord, files: Path
    ) -> list[str]:
        repo = checkout.own_workspace.path
        rules: Json = {"*": "deny"} | dict.fromkeys(("read", "grep", "glob"), "allow")
        rules["external_directory"] = {"*": "deny", f"{repo}/*": "allow"}
        prompt = (
            f"You are a code reviewer. The repo is {repo}. Wherever the task speaks of the current "
            "folder it means that one, so give your tools absolute paths in it. Your last message "
            f"must be nothing but one JSON object with this schema: {json.dumps(schema)}"
        )
        agent = {"mode": "primary", "prompt": prompt, "permission": rules}
        settings = config.SCHEMA | {"agent": {_AGENT: agent}, "lsp": False, "snapshot": False}
        (files / "opencode.json").write_text(json.dumps(settings), "utf-8")
        return [
            *("run", "--format=json", f"--dir={files}", f"--agent={_AGENT}", "--title=Review"),
            *([f"--model={model}"] if model else ()),
        ]

    def variables(
        self, env: Mapping[str, str], checkout: SessionRecord, files: Path
    ) -> dict[str, str]:
        """Without the file above, OpenCode would fall back to an agent that may do anything."""
        variables = {"OPENCODE_DISABLE_PROJECT_CONFIG": "0"}
        if not checkout.sandboxed:
            variables |= rewrites.spare_user_config(env, files / "config-home")
        return variables

    def read_result(self, output: bytes, model: str | None, at: int) -> ReviewResult:
        """It takes no schema, and does not say which model it has used."""
        said, is_error, usage = output[-1_000:].decode(errors="replace"), False, []
        name = (model or "").partition("/")[2] or "opencode"
        for line in output.splitlines():
            with suppress(*MALFORMED, RecursionError):
                event = json.loads(line)
                if event["type"] == "step_finish":
                    used = msgspec.convert(
                        msgspec.to_builtins(usage_of(event["part"], name)), Usage
                    )
                    tokens = Tokens(used.input, used.output, used.cache_read, used.cache_write, 0)
                    usage.append(MessageUsage(f"review-{used.id}", name, at, tokens))
                elif event["type"] == "error":
                    is_error, said = True, str(event["error"]["data"]["message"])
                elif event["type"] == "text":
                    said = str(event["part"]["text"])
        answer = None
        with suppress(ValueError, RecursionError):  # Models tend to put it in a code fence.
            answer = json.loads(said[said.index("{") : said.rindex("}") + 1])
        return ReviewResult(answer, said, is_error, usage)
