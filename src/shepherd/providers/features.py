"""Refuses, in plain words, what a provider cannot do."""

from typing import TypeVar

from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.errors import BadInput
from shepherd.domain.responses import Effort, Feature, PermissionMode
from shepherd.providers.hook_parts import Hooks, Transcripts
from shepherd.providers.parts import NodeSupport, ReviewSupport, SandboxSupport
from shepherd.providers.protocol import Provider

T = TypeVar("T")

_MAX_ARGUMENT_BYTES = 120_000  # Linux allows 128 KB for one argument.
_LACKS: dict[Feature, str] = {
    "events": "sends no hooks. Choose the agent `claude`",
    "sandbox": "cannot run in a sandbox. Choose the profile `trusted`, or another agent",
    "nodes": "cannot run on a node. Choose the host `local`, or another agent",
    "buildQueue": (
        "has no gate that could stop its changes until you approve its steps, so it cannot have a "
        "build queue. Start it without one, or choose another agent"
    ),
    "planReview": (
        "shows its plans only in its terminal, so a reviewer cannot read them first. Start it "
        "without plan reviews, or choose another agent"
    ),
    "review": "cannot be the reviewer. Set the repo key `review_agent` to another",
    "images": "cannot be sent images. Name the file's path in the text",
    "lead": "cannot be given Shepherd's MCP tools, so it cannot lead. Choose another agent",
    "usage": "does not report its tokens, so no budget could stop it. Start it without one",
    "conversation": "keeps its conversation to itself. Read it with `shepherd attach` or `screen`",
    "takeover": "cannot continue a conversation of Claude Code's. Choose the agent `claude`",
    "stopCommands": "does not let Shepherd stop one of its commands. Do that in its terminal",
}


def require(provider: Provider, feature: Feature) -> None:
    _present(provider, feature, feature in provider.features or None)


def sandbox_of(provider: Provider) -> SandboxSupport:
    return _present(provider, "sandbox", provider.sandbox)


def nodes_of(provider: Provider) -> NodeSupport:
    return _present(provider, "nodes", provider.nodes)


def reviewer_of(provider: Provider) -> ReviewSupport:
    return _present(provider, "review", provider.reviewer)


def transcripts_of(provider: Provider) -> Transcripts:
    return _present(provider, "takeover", provider.transcripts)


def hooks_of(provider: Provider) -> Hooks:
    return _present(provider, "events", provider.hooks)


def _present(provider: Provider, feature: Feature, part: T | None) -> T:
    if part is None:
        raise BadInput(f"{provider.program.title} {_LACKS[feature]}.")
    return part


def check_choices(provider: Provider, mode: PermissionMode | None, effort: Effort | None) -> None:
    for what, chosen, offered in (
        ("permission mode", mode, provider.modes),
        ("effort", effort, provider.efforts),
    ):
        if chosen and chosen not in offered:
            remedy = f"Choose from: {', '.join(offered)}" if offered else "Leave it out"
            raise BadInput(f"{provider.program.title} has no {what} `{chosen}`. {remedy}.")


def check_model(provider: Provider, model: str | None) -> None:
    if model and provider.conventions.model_has_prefix and "/" not in model:
        raise BadInput(
            f"{provider.program.title} names a model together with its provider, which `{model}` "
            f"lacks. Write it like `{provider.models[0]}`."
        )


def check_definition(
    definition: AgentDefinition, prompt: str, model: str | None, *, acts_on_finish: bool
) -> None:
    """``acts_on_finish`` is for a backlog task, and for automatic reviews, landings and pushes."""
    takes_prompt = definition.prompt_args or definition.types_prompt
    for is_lacking, what, key, otherwise in (
        (prompt.strip() and not takes_prompt, "give it a prompt", "prompt_args", "one"),
        (model and not definition.model_args, "choose its model", "model_args", "a model"),
        (
            acts_on_finish and not definition.tells_turn_ends,
            "tell when it has finished",
            "screen.idle",
            "the backlog and automatic steps",
        ),
    ):
        if is_lacking:
            raise BadInput(
                f"{definition.label} has no `{key}`, so Shepherd cannot {what}. "
                f"Add that under {definition.table}, or start it without {otherwise}."
            )
    if len(prompt.encode(errors="replace")) > _MAX_ARGUMENT_BYTES:
        raise BadInput(
            f"{definition.label} gets its prompt as an argument, which can have at most "
            f"{_MAX_ARGUMENT_BYTES:,} bytes. Put the text in a file, and name that in the prompt."
        )
