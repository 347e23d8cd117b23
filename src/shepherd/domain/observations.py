"""The reducer's inputs: everything that can be observed about an agent."""

from typing import Literal

from msgspec import Struct

from shepherd.domain.allowlist import Endpoint
from shepherd.domain.responses import Decision, DialogKind, Json, PermissionMode

Ending = Literal["finished", "interrupted", "limit", "error"]
View = Literal["working", "background", "idle", "dialog"]
TaskOutcome = Literal["done", "failed", "stopped"]


class Command(Struct, frozen=True, omit_defaults=True):
    """A shell command that the agent has left running in the background."""

    id: str
    command: str
    quiet: bool = False  # It has been idle for so long that the agent no longer waits for it.


class Observation(Struct, frozen=True):
    at: int


# From hooks


class Hook(Observation, frozen=True):
    """Any hook event. An unknown event only shows that the agent is alive."""

    claude_session_id: str
    agent_id: str | None = None
    agent_type: str = ""


class ConversationStarted(Hook, frozen=True, kw_only=True):
    cleared: bool = False
    forked: bool = False  # It is a copy of another conversation, under a new id.


class ConversationEnded(Hook, frozen=True, kw_only=True):
    another_follows: bool = False


class PromptSubmitted(Hook, frozen=True, kw_only=True):
    prompt_id: str | None = None
    ended_tasks: tuple[str, ...] = ()  # Set when the prompt is a background task notification.
    outcomes: dict[str, TaskOutcome] = {}  # By task id. A monitor also notifies while it runs.


class ToolUse(Struct, frozen=True):
    name: str
    summary: str = ""
    digest: str = ""  # Equal for calls with equal input.


class ToolStarted(Hook, frozen=True):
    call_id: str = ""
    tool: ToolUse = ToolUse("")


class ToolEnded(Hook, frozen=True):
    call_id: str = ""
    tool_name: str = ""
    started_task: str | None = None
    task_description: str = ""
    started_command: Command | None = None
    stopped_task: str | None = None
    started_teammate: str | None = None


class PermissionRequested(Hook, frozen=True, kw_only=True):
    kind: DialogKind
    tool: ToolUse
    input: Json
    likeness: str = ""  # Equal for calls that a remembered answer covers.
    needle: str = ""  # Text that this request's dialog shows, without white space.
    hold: int | None = None  # The id of the hook request that the sidecar holds open.
    call_id: str | None = None
    folder: str = ""  # The agent's current folder, if the event says.
    in_plan_mode: bool = False
    has_rules: bool = False  # Permission rules are checked before the user hears of it.


class InputAwaited(Hook, frozen=True, kw_only=True):
    """A late notice that a dialog is open or, with no kind, that the prompt is waiting."""

    kind: DialogKind | None
    message: str = ""


class TurnEnded(Hook, frozen=True, kw_only=True):
    ending: Ending
    message: str = ""
    running_tasks: tuple[str, ...] = ()
    running_commands: tuple[Command, ...] = ()  # Those of the running tasks that are commands.
    may_be_sent_back: bool = False  # Other Stop hooks are still running, and any can refuse.
    was_sent_back: bool = False  # A Stop hook has already refused to let this turn end.
    resets_at: int | None = None  # For a limit.
    goes_on: bool = False  # The CLI waits for the reset, and then goes on by itself.
    plan: str = ""  # The turn ended with this plan, and the terminal asks whether to go ahead.
    has_timers: bool = False  # The agent has scheduled a prompt for itself.


class TurnStarted(Hook, frozen=True, kw_only=True):
    pass


class Retrying(Hook, frozen=True, kw_only=True):
    """A model call has failed, and the CLI tries it again."""


class CommandEnded(Hook, frozen=True, kw_only=True):
    """A command that outlasted its turn has ended, and no turn follows from that."""

    command_id: str


class SubagentStarted(Hook, frozen=True, kw_only=True):
    outlasts_turn: bool = False
    description: str = ""


class SubagentEnded(Hook, frozen=True, kw_only=True):
    pass


# From polling


class Dialog(Struct, frozen=True, kw_only=True):
    kind: DialogKind
    title: str
    text: str = ""
    options: tuple[str, ...] = ()
    selected: int | None = None
    ticked: tuple[int, ...] | None = None  # None unless several options may be chosen.
    content: str = ""  # The text and options without white space: the same at any width.
    tool_name: str | None = None
    input: Json = {}


class Screen(Struct, frozen=True, kw_only=True):
    draft: str | None = None  # What the input box holds. None when no box is drawn.
    dialog: Dialog | None = None
    busy: bool = False
    background: bool = False
    retrying: bool = False
    goes_on_by_itself: bool = False  # After a limit has reset.
    ending: Ending | None = None  # How the last turn on screen ended.
    shows_duration: bool = False  # "Worked for 5s", which is drawn once the Stop hooks have run.
    limit_menu: bool = False  # The menu that follows a usage limit covers the input box.
    message: str = ""  # The last answer or error, or the last lines of an unknown screen.
    progress: int = 0  # Changes with the conversation, but not with spinners and timers.
    mode: PermissionMode | Literal["unknown"] | None = None  # None if the CLI does not show it.

    @property
    def is_unknown(self) -> bool:
        return self.draft is None and self.dialog is None and not self.limit_menu


class StatusReport(Struct, frozen=True, kw_only=True):
    """The state that the agent reports in its status file."""

    view: View
    since: int = 0
    waiting_for: DialogKind = "dialog"
    claude_session_id: str | None = None
    job_id: str | None = None  # Of the background job that the conversation has moved to.


class Polled(Observation, frozen=True, kw_only=True):
    """One poll of an agent. Polls also drive the reducer's timeouts."""

    report: StatusReport | None = None
    screen: Screen | None = None
    attended: bool = False  # A person has the terminal open.
    stall_after_ms: int = 600_000
    setting_up: bool = False  # The repo's `setup` command runs, and Claude Code does not yet.

    @property
    def draft(self) -> str | None:
        """What the input box holds, or None if no box was seen."""
        return self.screen.draft if self.screen else None


class CommandsSeen(Observation, frozen=True, kw_only=True):
    """The background commands found among the processes of an agent that is at its prompt."""

    running: tuple[Command, ...] | None  # None if the host could not list them.
    quiet: bool


# From the sidecar and from Shepherd's own actions


class Launched(Observation, frozen=True, kw_only=True):
    claude_session_id: str | None = None
    with_prompt: bool = False
    withholds_plans: bool = False
    has_channel: bool = False
    by_patterns: bool = False
    awaits_history: bool = False


class ChannelLost(Observation, frozen=True, kw_only=True):
    why: str


class ProcessEnded(Observation, frozen=True, kw_only=True):
    how: Literal["exited", "lost"]
    exit_code: int | None = None
    message: str = ""


class HoldEnded(Observation, frozen=True, kw_only=True):
    hold: int
    how: Literal["answered", "dropped", "released"]


class UserNeeded(Observation, frozen=True, kw_only=True):
    """Shepherd asks the user something. Every origin except `question` blocks the agent."""

    dialog: Dialog
    origin: Literal["consent", "budget", "question"]
    key: str = ""


class StepsNeedUser(Observation, frozen=True, kw_only=True):
    why: str
    summary: str
    input: Json
    is_plan: bool = False


class Answered(Observation, frozen=True, kw_only=True):
    """Shepherd answered a request without using its hook, or withdrew a request of its own."""

    request_id: str
    withdrawn: bool = False


class RequestRevealed(Observation, frozen=True, kw_only=True):
    """The reviewer or the rules are done with a withheld request, so it goes to the user."""

    request_id: str


class Ruling(Struct, frozen=True):
    decision: Decision
    patterns: dict[str, str]  # By the id of each rule.

    @property
    def description(self) -> str:
        """Words that complete "The request was ..."."""
        verb = "allowed" if self.decision == "allow" else "denied"
        noun = "rule" if len(self.patterns) == 1 else "rules"
        return f"{verb} by the {noun} {', '.join(self.patterns.values())}"


class RulingMade(Observation, frozen=True, kw_only=True):
    """The next answer to this request comes from rules or, with None, from the user."""

    request_id: str
    ruling: Ruling | None


class Remembered(Observation, frozen=True, kw_only=True):
    likeness: str


class HostRefused(Observation, frozen=True, kw_only=True):
    endpoint: Endpoint
    via: str | None = None  # The name that led to this private address.


class PhaseSeen(Observation, frozen=True, kw_only=True):
    """With no hook to say so, a message reached the agent or an interrupt stopped it.

    `ready` says that its last error no longer needs the user.
    """

    phase: Literal["working", "interrupted", "ready"]


class CatchingUp(Observation, frozen=True, kw_only=True):
    """The server begins or finishes reading a long backlog of this agent's events."""

    is_behind: bool


class SleepChanged(Observation, frozen=True, kw_only=True):
    """Shepherd is about to end a finished agent, or no longer means to wake it as it was."""

    asleep: bool
    mode: PermissionMode | None = None


class Archived(Observation, frozen=True, kw_only=True):
    pass
