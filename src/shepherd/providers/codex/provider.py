"""Codex, as the server sees it."""

from collections.abc import Mapping, Sequence
from typing import get_args

from shepherd.domain.responses import Effort, Feature, PermissionMode
from shepherd.providers.adapters.provider import AdapterProvider
from shepherd.providers.codex import command, config, screen
from shepherd.providers.codex.copies import CodexCopies
from shepherd.providers.codex.nodes import CodexOnNodes
from shepherd.providers.codex.reviewer import CodexReviewer
from shepherd.providers.codex.sandbox import CodexSandbox
from shepherd.providers.parts import Conventions
from shepherd.providers.protocol import Provider

_MODE = "Use Shepherd's own option for the permission mode."
_PLACE = "Shepherd gives the agent its own workspace and app server."
_REFUSED = {
    "--": "Shepherd adds the prompt itself.",
    **dict.fromkeys(("-m", "--model"), "Use Shepherd's own option for the model."),
    **dict.fromkeys(("-i", "--image"), "Send the image with a message."),
    **dict.fromkeys(("-s", "--sandbox", "-a", "--ask-for-approval", "--approve-for-me"), _MODE),
    **dict.fromkeys(("--dangerously-bypass-approvals-and-sandbox", "--yolo"), _MODE),
    **dict.fromkeys(("-C", "--cd", "--worktree", "--cloud", "--env", "--no-daemon"), _PLACE),
    **dict.fromkeys(("--remote", "--remote-auth-token-env"), _PLACE),
}


class Codex(AdapterProvider):
    name = "codex"
    program = command.PROGRAM
    features: frozenset[Feature] = frozenset({
        "events", "answers", "images", "conversation", "subagents", "usage", "resume", "sandbox",
        "nodes", "review", "lead",
    })  # fmt: skip
    models: Sequence[str] = ("gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.1-terra", "gpt-6-luna")
    efforts: Sequence[Effort] = get_args(Effort)
    modes: Mapping[PermissionMode, str] = {k: mode.meaning for k, mode in command.MODES.items()}
    conventions = Conventions(
        prefixes=("CODEX_", "OPENAI_"),
        is_routing=("OPENAI_BASE_URL", *config.KEY_VARIABLES).__contains__,
        key_variables=config.KEY_VARIABLES,
        named_variables=config.named_variables,
        config_variables=(command.HOME_VARIABLE,),
        nesting_variables=("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    )
    refused_flags = _REFUSED
    command_tools, edit_tools = ("shell",), ("apply_patch",)
    sandbox = CodexSandbox()
    nodes = CodexOnNodes()
    reviewer = CodexReviewer()
    copies = CodexCopies()

    read_screen = staticmethod(screen.read)


PROVIDER: Provider = Codex()
