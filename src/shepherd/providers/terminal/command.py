"""Builds the command line that starts an agent, or resumes its conversation."""

import uuid

from shepherd.domain.agent_definitions import CONVERSATION, MODEL, PROMPT, AgentDefinition
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.session import SessionRecord
from shepherd.providers.protocol import Launch


def launch(definition: AgentDefinition, session: SessionRecord, spec: LaunchSpec) -> Launch:
    state, mode = session.state, session.mode_in_effect
    # If its turns cannot be seen, assume that an agent that has run has taken its prompt.
    may_have_begun = not definition.tells_turn_ends and session.run > 0 and not state.setup_failed
    has_begun = state.prompted or may_have_begun
    resumes = has_begun and bool(definition.resume_args)
    passes_prompt = session.first_prompt.strip() and not (has_begun or definition.types_prompt)
    prompt = session.first_prompt if passes_prompt else ""
    conversation = state.claude_session_id if resumes else None
    if definition.chooses_conversation_id:
        conversation = conversation or str(uuid.uuid4())
    opening = definition.resume_args if resumes else definition.start_args
    spec.args = [
        *definition.command[1:],
        *(_filled(definition.model_args, MODEL, session.model) if session.model else ()),
        *(definition.modes.get(mode, ()) if mode else ()),
        *_filled(opening, CONVERSATION, conversation or ""),
        *session.agent_args,
        *(_filled(definition.prompt_args, PROMPT, prompt) if prompt else ()),
    ]
    is_new = has_begun and not resumes
    return Launch(
        conversation,
        with_prompt=bool(prompt),
        awaits_history=resumes and bool(definition.screen.finished),
        polled_because=_why_polled(definition),
        note="Its definition has no `resume_args`, so this conversation is new."
        if is_new
        else None,
    )


def _filled(words: tuple[str, ...], placeholder: str, value: str) -> list[str]:
    value = value.replace("\0", "")
    alone = f" {value}" if value.startswith("-") else value  # Otherwise it would be a flag.
    return [alone if word == placeholder else word.replace(placeholder, value) for word in words]


def _why_polled(definition: AgentDefinition) -> str:
    why = f"Shepherd knows {definition.label} only by its terminal, and cannot count its cost"
    if definition.tells_turn_ends:
        return why
    return f"{why}. It has no `idle` pattern, so Shepherd cannot tell when a turn ends"
