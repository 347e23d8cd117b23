"""How to run and read a CLI that Shepherd knows only by its terminal.

A session stores its definition as JSON: give a new field a default, and never rename one.
"""

from msgspec import Struct

from shepherd.domain.responses import PermissionMode

PROMPT, MODEL, CONVERSATION = "{prompt}", "{model}", "{conversation}"


class TitlePatterns(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Regular expressions for the pane's title. An empty one is not used."""

    working: str = ""
    waiting: str = ""
    idle: str = ""


class ScreenPatterns(TitlePatterns, frozen=True, kw_only=True):
    """The group `input` of `idle` is the draft, and `message` of an ending is its text."""

    permission: str = ""  # The open dialog asks for a permission.
    finished: str = ""
    interrupted: str = ""
    error: str = ""
    pasted: str = ""  # What the input box shows in place of a long paste.
    restarted: str = ""  # Everything up to this is left over from an earlier process.


class AgentDefinition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    label: str
    command: tuple[str, ...]
    install: str = ""  # The command that installs it.
    prompt_args: tuple[str, ...] = ()
    model_args: tuple[str, ...] = ()
    start_args: tuple[str, ...] = ()  # For a new conversation only.
    resume_args: tuple[str, ...] = ()
    refused_flags: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    modes: dict[PermissionMode, tuple[str, ...]] = {}
    interrupt_keys: tuple[str, ...] = ()
    digit_menus: bool = False  # In its numbered menus, a digit chooses at once.
    multiline: bool = False  # A pasted line break does not act as Enter.
    title: TitlePatterns = TitlePatterns()
    screen: ScreenPatterns = ScreenPatterns()

    @property
    def tells_turn_ends(self) -> bool:
        return bool(self.title.idle or self.screen.idle)

    @property
    def types_prompt(self) -> bool:
        """Its prompt is its first message, and so waits for any dialog at the start."""
        return bool(self.screen.idle and not self.prompt_args)

    @property
    def chooses_conversation_id(self) -> bool:
        return CONVERSATION in "".join(self.start_args)

    @property
    def table(self) -> str:
        return f"[agents.{self.name}] in config.toml"
