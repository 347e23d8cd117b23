"""Claude Code, which is followed by its hooks and given messages by typing."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import get_args

from shepherd.domain.answers import Answer
from shepherd.domain.messages import MessageRecord, Outcome
from shepherd.domain.responses import Effort, Feature, Json, PermissionMode
from shepherd.domain.state import OpenRequest
from shepherd.providers.claude import (
    agent_args,
    command,
    conversation,
    decisions,
    descriptions,
    input_box,
    launch,
    limits,
    own_prompts,
    screen,
)
from shepherd.providers.claude.config_folder import CONFIG_VARIABLE
from shepherd.providers.claude.copies import ClaudeCopies
from shepherd.providers.claude.delivery import Delivery
from shepherd.providers.claude.dialogs import DialogKeys
from shepherd.providers.claude.files import MANAGED_FOLDERS
from shepherd.providers.claude.hook_support import ClaudeHooks
from shepherd.providers.claude.hooks import read as read_hook
from shepherd.providers.claude.interrupts import Interrupter
from shepherd.providers.claude.model_access import KEY_VARIABLES
from shepherd.providers.claude.model_route import (
    LOCAL_SETTINGS,
    PROJECT_SETTINGS,
    ModelRoute,
    is_routing,
)
from shepherd.providers.claude.nodes import ClaudeOnNodes
from shepherd.providers.claude.reviewer import ClaudeReviewer
from shepherd.providers.claude.sandbox import ClaudeSandbox
from shepherd.providers.claude.transcripts import ClaudeTranscripts
from shepherd.providers.parts import Conventions
from shepherd.providers.protocol import Agent, Provider

_MODES: dict[PermissionMode, str] = {
    "manual": "Asks before each edit and command.",
    "default": "The same as `manual`.",
    "plan": "Presents a plan before it changes anything.",
    "acceptEdits": "Edits files without asking.",
    "auto": "A classifier decides what needs to be asked.",
    "dontAsk": "Refuses whatever it would have asked about.",
    "bypassPermissions": "Never asks.",
}


class Claude:
    name = "claude"
    program = command.PROGRAM
    features: frozenset[Feature] = frozenset(get_args(Feature))
    models: Sequence[str] = ("fable", "opus", "sonnet", "haiku")
    efforts: Sequence[Effort] = get_args(Effort)
    modes: Mapping[PermissionMode, str] = _MODES
    conventions = Conventions(
        prefixes=("ANTHROPIC_", "CLAUDE_", "DISABLE_"),
        is_routing=is_routing,
        key_variables=tuple(KEY_VARIABLES),
        config_variables=(CONFIG_VARIABLE,),
        nesting_variables=command.NESTING_VARIABLES,
        offline_variables=command.MODEL_TRAFFIC_ONLY,
        managed_folders=MANAGED_FOLDERS,
    )
    transcripts = ClaudeTranscripts()
    hooks = ClaudeHooks()
    sandbox = ClaudeSandbox()
    nodes = ClaudeOnNodes()
    reviewer = ClaudeReviewer()
    copies = ClaudeCopies()

    check_arguments = staticmethod(agent_args.check)
    survey = staticmethod(launch.survey)
    launch = staticmethod(launch.launch)
    read_event = staticmethod(read_hook)
    limit_resets_at = staticmethod(limits.reset_time)
    describe_event = staticmethod(descriptions.describe_event)
    describe_call = staticmethod(descriptions.describe_call)
    read_screen = staticmethod(screen.read_screen)
    is_own_prompt = staticmethod(own_prompts.is_own_prompt)
    as_typed = staticmethod(conversation.as_typed)

    def check_repo(self, env: Mapping[str, str], repo: Path, who: str, *, has_files: bool) -> None:
        ModelRoute(env).check_repo(repo, who, (LOCAL_SETTINGS,) if has_files else PROJECT_SETTINGS)

    def response_to(self, request: OpenRequest | None, details: Json, answer: Answer) -> Json:
        if request is None:
            return decisions.plain_allow()
        return decisions.hook_response(request, details, answer)

    async def answer_with_keys(
        self, agent: Agent, request: OpenRequest, details: Json, answer: Answer
    ) -> None:
        await DialogKeys(agent).answer(request, details, answer)

    async def deliver(
        self,
        agent: Agent,
        message: MessageRecord,
        save: Callable[[], None],
        set_note: Callable[[str], None],
    ) -> Outcome | None:
        return await Delivery(agent, message, save, set_note).run()

    def confirms(self, prompt: str, message: MessageRecord) -> bool:
        return input_box.confirms(prompt, input_box.as_typed(message.text))

    async def interrupt(self, agent: Agent, with_subagents: bool) -> None:
        await agent.memory(Interrupter).interrupt(with_subagents=with_subagents)


PROVIDER: Provider = Claude()
