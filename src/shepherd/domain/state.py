"""What is known of one agent, the status that follows from it, and the reducer's effects.

The state is stored as JSON: give a new field a default, and never rename one.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from shepherd.domain import responses
from shepherd.domain.errors import SETUP_FAILED
from shepherd.domain.observations import Command, Ruling, TaskOutcome, ToolUse, View
from shepherd.domain.responses import Json, Reason, RequestKind, Status, StatusSource

Phase = Literal[
    "starting", "ready", "working", "finished", "interrupted", "limit", "error",
    "exited", "lost", "archived",
]  # fmt: skip
# The last four are requests from Shepherd itself, so nothing that the agent does closes them.
Origin = Literal["hook", "screen", "notice", "consent", "budget", "side", "question"]
Outcome = Literal["answered", "gone"]

_STATUS_OF_PHASE: dict[Phase, Status] = {
    "starting": "running",
    "working": "running",
    "limit": "blocked",
    "error": "blocked",
    "ready": "idle",
    "interrupted": "idle",
    "finished": "done",
    "exited": "done",
    "lost": "done",
    "archived": "archived",
}


class AgentStatus(NamedTuple):
    kind: Status
    reason: Reason


class OpenRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = ""
    kind: RequestKind
    origin: Origin
    created_at: int
    summary: str
    tool_name: str | None = None
    agent_id: str | None = None
    call_id: str | None = None
    digest: str = ""
    likeness: str = ""
    needle: str = ""
    hold: int | None = None
    shown: bool = False  # Its dialog has been seen on the screen.
    folder: str = ""
    in_plan_mode: bool = False
    withheld: bool = False  # The user hears of it only after the reviewer or the rules have.
    ruling: Ruling | None = None  # The answer that is on its way to the agent.

    @property
    def is_permission_hook(self) -> bool:
        """A hook has reported this as a tool call that needs permission, so rules can answer it."""
        return (self.kind, self.origin) == ("permission", "hook")

    @property
    def is_from_agent(self) -> bool:
        return self.origin in ("hook", "screen", "notice")

    @property
    def topic(self) -> str:
        """For one of Shepherd's own requests, the name under which its handler is registered."""
        return {"question": self.digest, "side": self.kind}.get(self.origin, self.origin)


class Call(Struct, frozen=True, omit_defaults=True):
    tool: ToolUse
    agent_id: str | None = None


class SubagentRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    type: str
    started_at: int
    ended_at: int | None = None
    presumed_ended: bool = False  # No hook reported the end, so any later activity undoes it.
    description: str = ""
    outcome: TaskOutcome | None = None  # None while it runs, or if nothing said how it ended.


class FinishedTurn(Struct, frozen=True):
    at: int
    message: str
    ended_on_question: bool


class AgentState(Struct, kw_only=True, omit_defaults=True):
    request_prefix: str
    phase: Phase = "ready"
    phase_at: int = 0
    status_at: int = 0
    source: StatusSource = "poll"
    claude_session_id: str | None = None
    message: str = ""  # The last answer or error.
    ended_on_question: bool = False
    exit_code: int | None = None

    has_sidecar: bool = False  # So the end of the process will be reported.
    awaits_prompt: bool = False  # It was launched with a prompt that it has not taken yet.
    prompted: bool = False  # It has taken a prompt at some time, in any run.
    switching: bool = False  # The conversation ended and the next one's id is not known yet.
    # A fork that the agent may have moved to, or the conversation it was forked from. Polling
    # decides which of the two is current.
    other_conversation: str | None = None
    # The agent has answered, but a Stop hook may make it continue, so the phase is "working".
    stopping: bool = False
    prompt_follows: bool = False  # While it is stopping: a queued prompt starts another turn.
    prompt_id: str | None = None
    prompt_queued: bool = False  # A prompt sent mid-turn has not joined the turn yet.
    tasks: list[str] = []  # Background work that the agent waits for. Quiet commands are left out.
    commands: list[Command] = []
    calls: dict[str, Call] = {}
    ended_calls: list[str] = []
    subagents: dict[str, SubagentRecord] = {}
    teammates: list[str] = []  # These sub-agents outlast turns, and Stop lists them by other ids.

    requests: list[OpenRequest] = []
    side_requests: list[OpenRequest] = []  # These do not block the agent.
    decided_hosts: list[str] = []
    request_count: int = 0
    request_closed_at: int = 0
    remembered: list[str] = []
    allowed_holds: list[int] = []  # A remembered yes covers these, and may not have reached them.
    withholds_plans: bool = False

    # An adapter reports every change over the CLI's control channel, so polling overrules none.
    has_channel: bool = False
    limit_resets_at: int | None = None  # If the event that reported the limit said so.
    outwaits_limit: bool = False  # The CLI goes on by itself then, so it needs no prompt.
    hook_at: int = 0  # 0 until a hook of this run arrives.
    # SessionStart is a command, so it arrives when HTTP hooks do not.
    only_start_hook: bool = False
    view: View | None = None  # None until polling has recognised the agent's state.
    view_at: int = 0
    progress: int = 0
    progress_at: int = 0
    retrying: bool = False
    stalled: bool = False
    catching_up: bool = False  # Later events are still to be read, so the rest is out of date.

    has_no_timers: bool = False  # Its last turn ended with no prompt scheduled for later.
    asleep: bool = False  # Its process has been ended, and the rest stays as it was then.
    mode_on_waking: responses.PermissionMode | None = None
    waking_to: FinishedTurn | None = None  # While it starts again: what its status still says.

    # Only patterns for its title and screen say what it does. The other fields here serve those.
    by_patterns: bool = False
    awaits_history: bool = False  # It resumes, and the screen will show how its last turn ended.
    unreadable: bool = False  # No pattern matches, so the phase is only the last one known.
    turn_seen: bool = False  # A poll has shown this turn in progress.
    progress_before_input: int | None = None  # Of the screen before a person began to type.

    @property
    def ended(self) -> bool:
        return self.phase in ("exited", "lost", "archived")

    @property
    def setup_failed(self) -> bool:
        return self.phase == "exited" and (self.message or "").startswith(SETUP_FAILED)

    @property
    def live_subagents(self) -> list[str]:
        return [key for key, agent in self.subagents.items() if agent.ended_at is None]

    @property
    def background_commands(self) -> list[responses.BackgroundCommand]:
        return [{"id": command.id, "command": command.command} for command in self.commands]

    @property
    def all_requests(self) -> list[OpenRequest]:
        return [*self.requests, *self.side_requests]

    @property
    def visible_requests(self) -> list[OpenRequest]:
        return [request for request in self.all_requests if not request.withheld]

    @property
    def status(self) -> AgentStatus:
        if self.catching_up and self.phase != "archived":
            return AgentStatus("running", "catching-up")
        for request in self.requests:
            if not request.withheld and (kind := request.kind) != "host" and kind != "queue":
                return AgentStatus("blocked", kind)
        if self.stalled:
            return AgentStatus("blocked", "stalled")
        if self.unreadable and not self.ended:
            return AgentStatus("running", "unknown")
        if self.waking_to:
            return AgentStatus("done", "finished")
        if self.phase == "working" and self.retrying:
            return AgentStatus("running", "retrying")
        # With a channel, the user can start a new conversation while the last one works on.
        has_left_work = self.phase == "ready" and self.has_channel and self.live_subagents
        if has_left_work or (self.phase == "finished" and (self.tasks or self.live_subagents)):
            return AgentStatus("running", "background")
        return AgentStatus(_STATUS_OF_PHASE[self.phase], self.phase)

    @property
    def activity(self) -> str | None:
        """One line on what the agent asks, does or last said."""
        if self.requests:
            first = self.requests[0]
            is_reviewed = first.withheld and first.kind == "plan"
            return "The reviewer is reading its plan" if is_reviewed else first.summary
        if tool := self.current_tool(None):
            return tool.summary
        return self.message or (self.waking_to and self.waking_to.message) or None

    def current_tool(self, agent_id: str | None) -> ToolUse | None:
        calls = reversed(self.calls.values())
        return next((call.tool for call in calls if call.agent_id == agent_id), None)

    def request(self, request_id: str) -> OpenRequest | None:
        return next((request for request in self.all_requests if request.id == request_id), None)


class AnnounceRequest(Struct, frozen=True):
    request: OpenRequest
    input: Json


class RevealRequest(Struct, frozen=True):
    request: OpenRequest


class CloseRequest(Struct, frozen=True):
    request: OpenRequest
    outcome: Outcome


class ReleaseHold(Struct, frozen=True):
    """Let the hook return with no decision, which leaves the request to the terminal."""

    hold: int


class AllowHold(Struct, frozen=True):
    hold: int


Effect = AnnounceRequest | RevealRequest | CloseRequest | ReleaseHold | AllowHold
