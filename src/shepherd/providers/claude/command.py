"""The command line and environment that Claude Code is started with."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shepherd.domain import lead_tools, queue_tools
from shepherd.domain.text import well_formed
from shepherd.providers.claude import worktrees
from shepherd.providers.programs import Program

TESTED_VERSION = "2.1.358"
PROGRAM = Program(
    title="Claude Code",
    command="claude",
    remedy="Install it with `npm install -g @anthropic-ai/claude-code`, or set SHEPHERD_CLAUDE.",
    tested_version=TESTED_VERSION,
)

# With these, Claude Code contacts only its model. Otherwise it also updates itself and fetches a
# list of plugins.
MODEL_TRAFFIC_ONLY = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_AUTOUPDATER": "1",
}

_PORTABLE = re.compile("ANTHROPIC_|CLAUDE_CODE_|DISABLE_|MAX_.*TOKENS|BASH_.*_MS|API_TIMEOUT_MS")
_MAX_ARGUMENT_BYTES = 100_000  # Linux limits one argument to 128 KB.
# These would make the agent believe that it runs inside another Claude Code.
NESTING_VARIABLES = frozenset({
    "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE",
    "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
})  # fmt: skip


class Invocation(NamedTuple):
    args: list[str]
    stdin: str | None


def invocation(
    *,
    claude_session_id: str,
    resume: bool,
    prompt: str,
    model: str | None,
    effort: str | None,
    permission_mode: str | None,
    build_queue: bool,
    is_lead: bool = False,
    agent_args: Sequence[str] = (),
) -> Invocation:
    # Flags that take a list come first, because at the end they would swallow the prompt. The
    # user's may be such flags. Of a flag that is given twice, the later value counts.
    args = [*agent_args, "--disallowedTools", *worktrees.DENIED_TOOLS]
    own_tools = [*queue_tools.TOOL_NAMES] if build_queue else []
    own_tools += lead_tools.TOOL_NAMES.values() if is_lead else ()
    args += ["--allowedTools", *own_tools] if own_tools else []
    if build_queue:
        args += ["--append-system-prompt", queue_tools.DIRECTIVE]
    args += ["--resume" if resume else "--session-id", claude_session_id]
    options = {"--model": model, "--effort": effort, "--permission-mode": permission_mode}
    for flag, value in options.items():
        args += [flag, value] if value else []
    if not prompt.strip():
        return Invocation(args, None)
    # Even after `--`, a single word may be read as a sub-command. Standard input accepts any text.
    if len(prompt.split()) == 1 or "\0" in prompt or len(prompt.encode()) > _MAX_ARGUMENT_BYTES:
        return Invocation(args, prompt)
    return Invocation([*args, "--", prompt], None)


def portable_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return what an agent on another machine needs: the model's key and the CLI's switches."""
    return {name: well_formed(value) for name, value in env.items() if _PORTABLE.match(name)}
