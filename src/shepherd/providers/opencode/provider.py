"""OpenCode, as the server sees it."""

from collections.abc import Mapping, Sequence

from shepherd.domain.answers import Answer
from shepherd.domain.responses import Effort, Feature, Json, PermissionMode
from shepherd.domain.state import OpenRequest
from shepherd.providers import menus
from shepherd.providers.adapters.provider import AdapterProvider
from shepherd.providers.opencode import command, model_route, screen
from shepherd.providers.opencode.copies import OpenCodeCopies
from shepherd.providers.opencode.nodes import OpenCodeOnNodes
from shepherd.providers.opencode.private_config import NO_DOWNLOADS
from shepherd.providers.opencode.reviewer import OpenCodeReviewer
from shepherd.providers.opencode.sandbox import OpenCodeSandbox
from shepherd.providers.parts import Conventions
from shepherd.providers.protocol import Agent, Provider

_MODE = "Use Shepherd's own option for the permission mode."
_PORT = "Through a port, the agent could answer its own requests."
_CONVERSATION = "Shepherd opens the conversation and adds the prompt itself."
_REFUSED = {
    **dict.fromkeys(("-m", "--model"), "Use Shepherd's own option for the model."),
    **dict.fromkeys(("--auto", "--yolo", "--dangerously-skip-permissions"), _MODE),
    **dict.fromkeys(("--port", "--hostname", "--mdns", "--mdns-domain", "--cors"), _PORT),
    **dict.fromkeys(("--", "--prompt", "-c", "--continue", "-s", "--session"), _CONVERSATION),
    **dict.fromkeys(("--fork", "--project"), _CONVERSATION),
    **dict.fromkeys(("--pure", "--mini"), "OpenCode would not load Shepherd's plugin."),
}


class OpenCode(AdapterProvider):
    name = "opencode"
    program = command.PROGRAM
    features: frozenset[Feature] = frozenset({
        "events", "answers", "images", "conversation", "subagents", "usage", "resume", "sandbox",
        "nodes", "review", "lead",
    })  # fmt: skip
    models: Sequence[str] = ("anthropic/claude-opus-5-5", "anthropic/claude-sonnet-5-5")
    efforts: Sequence[Effort] = ()  # Each model has variants of its own, which the UI offers.
    modes: Mapping[PermissionMode, str] = command.MODES
    refused_flags = _REFUSED
    command_tools, edit_tools = ("bash",), ("edit", "write", "apply_patch")
    conventions = Conventions(
        prefixes=("OPENCODE_",),
        key_variables=model_route.KEY_VARIABLES,
        named_variables=model_route.named_variables,
        config_variables=("OPENCODE_DB",),
        nesting_variables=("OPENCODE", "OPENCODE_PID"),
        offline_variables=NO_DOWNLOADS,
        repo_files=command.REPO_FILES,
        model_has_prefix=True,
    )
    sandbox = OpenCodeSandbox()
    nodes = OpenCodeOnNodes()
    reviewer = OpenCodeReviewer()
    copies = OpenCodeCopies()

    read_screen = staticmethod(screen.read)

    async def answer_with_keys(
        self, agent: Agent, request: OpenRequest, details: Json, answer: Answer
    ) -> None:
        await menus.press(agent, request, lambda dialog: screen.key_for(dialog, answer))


PROVIDER: Provider = OpenCode()
