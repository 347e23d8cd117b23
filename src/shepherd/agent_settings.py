"""The `[agents.NAME]` tables of `config.toml`, which define agents or adjust a preset."""

import re
import shlex
from typing import Annotated, Any

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
)

from shepherd.domain.agent_definitions import CONVERSATION, MODEL, PROMPT, AgentDefinition
from shepherd.domain.responses import Json, PermissionMode
from shepherd.providers import registry as providers

_PLACEHOLDERS = {
    "prompt_args": PROMPT,
    "model_args": MODEL,
    "start_args": CONVERSATION,
    "resume_args": CONVERSATION,
}
_TMUX_KEY = r"([CMS]-)*([A-Za-z0-9]|F\d\d?|Escape|Enter|Tab|Space|BSpace|Up|Down|Left|Right)"


def _split(value: Any) -> Any:
    """Text is split into words as a shell would do it, but nothing is expanded."""
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("it has a quote that is not closed, or ends with a backslash") from None


def _checked_pattern(pattern: str) -> str:
    from shepherd.system import patterns  # Most commands need not wait for this import.

    return patterns.checked(pattern)


def _checked_key(key: str) -> str:
    if not re.fullmatch(_TMUX_KEY, key):
        raise ValueError("it must be a key as tmux names it, such as Escape or C-c")
    return key


def _checked_word(word: str) -> str:
    if "\0" in word:
        raise ValueError("it cannot hold a NUL character")
    return word


def _checked_name(name: str) -> str:
    if name in providers.BUILT_IN:
        raise ValueError("that is the name of a built-in provider, and yours needs another")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError("a name is a lower-case letter and up to 39 more, or digits, - or _")
    return name


_Words = Annotated[list[Annotated[str, AfterValidator(_checked_word)]], BeforeValidator(_split)]
_Keys = Annotated[list[Annotated[str, AfterValidator(_checked_key)]], BeforeValidator(_split)]
_Pattern = Annotated[str, Field(max_length=1_000), AfterValidator(_checked_pattern)]
AgentName = Annotated[str, AfterValidator(_checked_name)]


class _TitleTable(BaseModel, extra="forbid"):
    working: _Pattern = ""
    waiting: _Pattern = ""
    idle: _Pattern = ""


class _ScreenTable(_TitleTable):
    permission: _Pattern = ""
    finished: _Pattern = ""
    interrupted: _Pattern = ""
    error: _Pattern = ""
    pasted: _Pattern = ""
    restarted: _Pattern = ""


class AgentTable(BaseModel, extra="forbid"):
    """Only the keys that are given count. The rest come from the preset of that name, if any."""

    label: Annotated[str, Field(min_length=1, max_length=40)] = ""
    command: _Words = []
    prompt_args: _Words = []
    model_args: _Words = []
    start_args: _Words = []
    resume_args: _Words = []
    refused_flags: _Words = []
    models: _Words = []
    modes: dict[PermissionMode, _Words] = {}
    interrupt_keys: _Keys = []
    digit_menus: StrictBool = False
    multiline: StrictBool = False
    title: _TitleTable = _TitleTable()
    screen: _ScreenTable = _ScreenTable()

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, words: list[str]) -> list[str]:
        if not (words and words[0]):
            raise ValueError("it cannot be empty")
        if "/" in words[0] and not words[0].startswith(("/", "~/")):
            raise ValueError("its program must be a name on PATH, or a path from / or ~/")
        return words

    @field_validator("command", *_PLACEHOLDERS)
    @classmethod
    def _has_its_own_placeholder(cls, words: list[str], info: ValidationInfo) -> list[str]:
        own, text = _PLACEHOLDERS.get(info.field_name or ""), " ".join(words)
        for key, placeholder in _PLACEHOLDERS.items():
            if placeholder in text and placeholder != own:
                raise ValueError(f"{placeholder} belongs in `{key}`")
        if words and own in (PROMPT, MODEL) and own not in text:
            raise ValueError(f"it must contain {own}")
        return words


def definitions(tables: dict[str, AgentTable]) -> dict[str, AgentDefinition]:
    """Return the presets and the user's agents. Raises ValueError if one is incomplete."""
    found = dict(providers.presets())
    for name, table in tables.items():
        fields: Json = msgspec.to_builtins(found[name]) if name in found else {"label": name}
        for key, value in table.model_dump(exclude_unset=True).items():
            fields[key] = fields.get(key, {}) | value if isinstance(value, dict) else value
        if "command" not in fields:
            raise ValueError(f'[agents.{name}] needs a `command`, such as command = "{name}"')
        found[name] = agent = msgspec.convert(fields | {"name": name}, AgentDefinition)
        if CONVERSATION in "".join(agent.resume_args) and not agent.chooses_conversation_id:
            raise ValueError(
                f"[agents.{name}] has {CONVERSATION} in `resume_args`, so `start_args` must give "
                "that id to the CLI"
            )
    return found
