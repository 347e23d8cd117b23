"""The interface of a provider, which is everything that Shepherd knows of one agent CLI."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypedDict, TypeVar

import msgspec

from shepherd.domain import observations as seen
from shepherd.domain.answers import Answer
from shepherd.domain.display_responses import Display, EventDisplay
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.messages import MessageRecord, Outcome
from shepherd.domain.orders import Interrupt, Send
from shepherd.domain.prices import MessageUsage
from shepherd.domain.responses import (
    Effort,
    EventKind,
    Feature,
    Json,
    LimitWindow,
    PermissionMode,
    ScreenText,
)
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers.hook_parts import Hooks, Transcripts
from shepherd.providers.parts import (
    Conventions,
    ConversationCopies,
    NodeSupport,
    ReviewSupport,
    SandboxSupport,
)
from shepherd.providers.programs import Installed, Program

T = TypeVar("T")

STOP_TIMEOUT_S = 10  # How long an interrupted agent may take to stop.


class LaunchContext(msgspec.Struct, kw_only=True):
    """What a launch needs to know of the machine and the workspace. A node sends it to the server.

    The fields after `cwd` are for a CLI that is followed by its hooks.
    """

    program: Installed = msgspec.field(name="claude")
    cwd: str
    hooks_disabled_by: str | None = None
    # The user's own status line, or None if there are no limits to report.
    status_line: Json | None = None
    # False on a node with an older Shepherd, whose sidecars do not probe.
    probes_hooks: bool = False
    relay: list[str] = []  # The command of `relay.py` there. An older node does not report it.
    no_mcp_because: str | None = None
    overlay_env: dict[str, str] = {}
    serves_leads: bool = False  # False on a node with an older Shepherd. It is for every CLI.


class Launch(NamedTuple):
    conversation_id: str | None  # None until the CLI has said which it chose.
    with_prompt: bool
    has_channel: bool = False  # An adapter reports every change, so polling overrules none.
    polled_because: str | None = None
    note: str | None = None
    awaits_history: bool = False  # It is ready only once it shows the resumed conversation.


class Description(TypedDict):
    kind: EventKind
    display: EventDisplay


class AgentEvent(NamedTuple):
    """One event from an agent, in the terms that the rest of Shepherd uses."""

    observation: seen.Observation | None
    event: Json | None  # A `responses.Event` without its `seq`, unless it is not for the timeline.
    whole_payload: bytes | None = None  # Set only if the event's payload is truncated.
    prompt: str | None = None  # The agent has taken this prompt.
    message_id: str | None = None  # Which of Shepherd's messages that was, if the CLI says.
    refusal: str | None = None  # Why that message was not taken after all.
    may_change_files: bool | None = None  # None unless a tool call has started or ended.
    context_size: int | None = None
    mode: str = ""  # The permission mode that the CLI says it is in.
    usage: MessageUsage | None = None
    limits: Mapping[str, LimitWindow] = {}
    note: str | None = None  # Something about this run that the user would not expect.

    def listed(self, seq: int) -> bytes:
        """Return the event as JSON, under its number in the timeline."""
        # The store tells an earlier release's events by their start, so `kind` comes second.
        return msgspec.json.encode({"seq": seq, "kind": "other", **(self.event or {})})


class Agent(Protocol):
    """One session's running agent, as a provider sees it from the server."""

    session: SessionRecord
    ended_turns: int  # Counts up, so that a turn's end is noticed even if the next has begun.

    @property
    def keyboard(self) -> asyncio.Lock: ...

    def memory(self, kind: Callable[["Agent"], T]) -> T:
        """Return this session's one instance of a class, which lasts until the server stops."""

    def observe(self, observation: seen.Observation) -> None: ...

    async def until(self, condition: Callable[[], object], timeout_s: float | None) -> bool:
        """Wait until a condition on the session holds, and say whether it does."""

    async def committed(self) -> None: ...

    def last_typed_message(self) -> MessageRecord | None: ...

    def order(self, order: Send | Interrupt) -> bool:
        """Pass an order to the agent's adapter, and say whether its sidecar is connected."""

    async def poll_now(self) -> seen.Polled: ...

    async def poll_until(
        self, condition: Callable[[seen.Polled], object], timeout_s: float
    ) -> seen.Polled:
        """On a timeout, return the last poll."""

    def report(self) -> seen.StatusReport | None: ...

    async def screen_text(self) -> ScreenText: ...

    async def paste(self, text: str) -> None: ...

    async def press(self, keys: Sequence[str]) -> None: ...

    async def share_image(self, image: Path) -> str:
        """Return the path at which the agent can read an image."""


class Provider(Protocol):
    name: str
    program: Program
    features: frozenset[Feature]
    models: Sequence[str]  # Only suggestions, since the CLI decides what it accepts.
    efforts: Sequence[Effort]
    modes: Mapping[PermissionMode, str]  # What each means for this CLI.
    conventions: Conventions

    @property
    def sandbox(self) -> SandboxSupport | None: ...

    @property
    def nodes(self) -> NodeSupport | None: ...

    @property
    def reviewer(self) -> ReviewSupport | None: ...

    @property
    def copies(self) -> ConversationCopies | None:
        """Without them, a rewind brings back only the files."""

    @property
    def transcripts(self) -> Transcripts | None:
        """Without them, its conversation and its usage come from its events."""

    @property
    def hooks(self) -> Hooks | None: ...

    def check_arguments(self, args: Sequence[str], *, build_queue: bool) -> None:
        """Raise BadInput unless Shepherd can supervise an agent that has these arguments."""

    def check_repo(self, env: Mapping[str, str], repo: Path, who: str, *, has_files: bool) -> None:
        """Raise Forbidden if the repo's settings choose a model route that ``who`` would not take.

        With ``has_files``, it does load those of them that are committed.
        """

    def survey(
        self, program: Installed, env: Mapping[str, str], session: SessionRecord, run_folder: Path
    ) -> LaunchContext:
        """Look at the machine on which the agent is about to start."""

    def launch(
        self, session: SessionRecord, context: LaunchContext, spec: LaunchSpec, *, hooks: bool
    ) -> Launch:
        """Complete ``spec`` so that it starts the agent, or resumes its conversation.

        ``hooks`` is False if the user has turned them off.
        """

    def read_event(self, body: bytes, at: int, hold: int | None) -> AgentEvent:
        """Raise BadInput or TooLarge for a body that is no event. An unknown event is kept."""

    def limit_resets_at(self, message: str, said_at: int) -> int | None:
        """Return the time that the error message of a usage limit names, if it names one."""

    def describe_event(self, event: Json, payload: Json, *, with_call: bool = False) -> Description:
        """Say what an event from `read_event` is, and what to show of this payload."""

    def describe_call(self, tool: str | None, given: Json) -> Display:
        """Say how to show a tool's input. Whatever a yes would approve must be in the result."""

    def read_screen(self, text: str) -> seen.Screen:
        """``text`` has the escape sequences for its colours."""

    def response_to(self, request: OpenRequest | None, details: Json, answer: Answer) -> Json:
        """Return what answers a request that the sidecar holds. With no request, a plain yes."""

    async def answer_with_keys(
        self, agent: Agent, request: OpenRequest, details: Json, answer: Answer
    ) -> None:
        """Answer a dialog in the terminal. The caller holds the keyboard."""

    async def deliver(
        self,
        agent: Agent,
        message: MessageRecord,
        save: Callable[[], None],
        set_note: Callable[[str], None],
    ) -> Outcome | None:
        """Deliver a message at most once. After an error or a restart, this is called again.

        Return None if other code has taken the message off the queue.
        """

    def confirms(self, prompt: str, message: MessageRecord) -> bool:
        """Say whether a prompt that came with no message id is this message."""

    def is_own_prompt(self, prompt: str) -> bool:
        """Say whether the CLI wrote a prompt by itself."""

    def as_typed(self, prompt: str) -> str:
        """Return a prompt that an event has reported, without what the CLI has added to it."""

    async def interrupt(self, agent: Agent, with_subagents: bool) -> None:
        """Return once the agent has stopped, or raise WrongState. The caller holds the keyboard."""
