"""The JSON that the API answers with. Times are epoch milliseconds."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # Pydantic cannot read typing's before Python 3.12.

from shepherd.domain.checkpoint_responses import ForkOrigin
from shepherd.domain.display_responses import Display, EventDisplay
from shepherd.domain.shipping_responses import PullRequest, Review
from shepherd.domain.verification_responses import ChangeSummary, Verification
from shepherd.domain.workspace_responses import Service

Json = dict[str, Any]

Status = Literal["running", "blocked", "idle", "done", "archived"]
Reason = Literal[
    "starting", "working", "background", "retrying", "catching-up", "unknown",
    "permission", "question", "plan", "dialog", "stalled", "limit", "error",
    "ready", "interrupted",
    "finished", "exited", "lost",
    "archived",
]  # fmt: skip
StatusSource = Literal["hook", "poll"]
DialogKind = Literal["permission", "question", "plan", "dialog"]  # These block the agent.
RequestKind = Literal[DialogKind, "host", "queue"]
StepStatus = Literal["pending", "active", "done", "skipped"]
TaskState = Literal["waiting", "held", "running", "done", "failed", "cancelled"]
MessageState = Literal["queued", "delivered", "failed", "withdrawn"]
CallStatus = Literal["ok", "error", "denied", "interrupted"]
Decision = Literal["allow", "deny"]
AnswerOption = Literal["remember", "permissionMode"]
SandboxProfile = Literal["trusted", "standard", "autonomous"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
PermissionMode = Literal[
    "manual", "default", "plan", "acceptEdits", "auto", "dontAsk", "bypassPermissions"
]
PROMPTING_MODES = ("manual", "default", "plan")  # In these, the CLI asks before it changes files.
Feature = Literal[
    "events", "answers", "images", "conversation", "subagents", "usage", "resume", "sandbox",
    "nodes", "buildQueue", "review", "planReview", "takeover", "stopCommands", "modeInAnswer",
    "lead",
]  # fmt: skip
EventKind = Literal[
    "conversation-started", "conversation-ended", "prompt", "turn-started", "answer",
    "tool-started", "tool-ended", "request", "retry", "turn-ended", "subagent-started",
    "subagent-ended", "notice", "other",
]  # fmt: skip


class AgentProvider(TypedDict):
    name: str
    title: str
    installed: bool
    version: str | None
    note: str | None  # Why it cannot be used, or what is unusual about it.
    features: list[Feature]
    models: list[str]  # Only suggestions.
    efforts: list[Effort]
    modes: dict[str, str]  # What each permission mode means for this CLI.


class HealthCheck(TypedDict):
    name: str
    problem: str | None  # The cause and the remedy, or None if this part works.


class QueueProgress(TypedDict):
    approved: bool
    done: int
    total: int
    current: str | None


class BackgroundCommand(TypedDict):
    id: str
    command: str


class Created(TypedDict):
    # Only in the answer to the request that made it, if that had keys which Shepherd does not know.
    ignoredFields: NotRequired[list[str]]


# Why a session needs the user, in the words of erwins-enkel/shepherd's clients.
HoldCode = Literal[
    "blocked-yes-no", "blocked-menu", "blocked-awaiting-input", "plan-question", "blocked-stall",
    "halted-usage", "halted-error", "ci-red", "pr-conflict", "ready-merge", "blocked-generic",
]  # fmt: skip


class Hold(TypedDict):
    code: HoldCode


class SourcePullRequest(TypedDict):
    number: int
    url: str
    title: str


class StartedFrom(TypedDict):
    commit: str
    branch: str | None
    pullRequest: SourcePullRequest | None
    changes: str | None  # The snapshot of the uncommitted changes that were copied.
    conversationId: str | None  # The original's id.
    notes: list[str]  # What the user should know about this start.


class OpenPullRequest(TypedDict):
    number: int
    url: str
    title: str
    isFromFork: bool


class EarlierConversation(TypedDict):
    id: str
    title: str  # Its first prompt, if it has no title.
    updatedAt: int
    folder: str
    branch: str | None


class Session(Created):
    id: str
    desig: str  # A short label that never changes, such as `TASK-07`.
    name: str
    prompt: str
    external: bool
    repoPath: str | None
    repoIsGone: bool
    baseBranch: str | None
    branch: str | None
    startedFrom: StartedFrom | None  # Set if it started from existing work.
    forkedFrom: ForkOrigin | None
    headBranch: str | None  # What the workspace has checked out. Null for a detached HEAD.
    branchNote: str | None  # Set while that is not `branch`. Landing then needs `fromBranch`.
    worktreePath: str | None
    subfolder: str | None  # Where the agent runs, if that is not the top of its workspace.
    port: int | None
    listening: list[int]
    services: list[Service]  # Those that have been started.
    agentProvider: str
    model: str | None
    effort: Effort | None
    permissionMode: PermissionMode | None
    agentArgs: list[str]
    sandboxProfile: SandboxProfile
    host: str
    node: str | None
    warmNote: str | None
    hasTerminal: bool
    asleep: bool  # Its agent has no process. A message or its terminal wakes it.
    leftBehind: list[str]
    conversationId: str | None
    claudeSessionId: str | None  # The same, under its older name.
    status: Status
    reason: Reason
    statusSource: StatusSource
    statusSince: int
    statusNote: str | None
    activity: str | None
    openRequests: int
    liveSubagents: int
    backgroundCommands: list[BackgroundCommand]
    queuedMessages: int
    buildQueueEnabled: bool
    keepGoing: bool
    queue: QueueProgress | None
    taskId: str | None
    canDelegate: bool  # It is a lead agent, which can add tasks.
    leadId: str | None  # The session that added its task.
    openTasks: int  # Of those that it has added, how many are waiting or running.
    scheduleId: str | None
    quiet: bool  # It is a scheduled run that may archive itself, so no finish is announced.
    budgetUsd: float | None
    costUsd: float | None
    contextPct: float | None
    exitCode: int | None
    setupFailed: bool
    snapshot: str | None
    seen: str | None
    changedFiles: int | None
    collidesIn: list[str]
    autoLand: bool
    autoPr: bool
    autoReview: bool
    reviewPlans: bool
    review: Review | None
    verification: Verification | None
    changeSummary: ChangeSummary | None  # Of finished work that has not landed.
    failsWith: list[str]
    attemptsId: str | None
    attemptRank: int | None  # Its place in the last comparison, from 1.
    pullRequest: PullRequest | None
    createdAt: int
    updatedAt: int
    archivedAt: int | None


class RewoundSession(Session):
    nextPrompt: str | None  # The prompt that followed the checkpoint.
    notes: list[str]


class ExternalSession(Session):
    token: str
    settings: Json


class Request(TypedDict):
    id: str
    sessionId: str
    kind: RequestKind
    toolName: str | None
    input: Json
    asDialog: bool  # `input` is a dialog's `title`, `text` and `options`, not a tool's input.
    display: Display
    terminalOnly: bool  # Shepherd does not know which keys answer it.
    accepts: list[AnswerOption]  # What a yes can add.
    rulePatterns: list[str]  # The rules that an answer with `always` would add.
    groupKey: str | None  # Equal for the requests of several agents that ask exactly the same.
    agentId: str | None
    summary: str
    createdAt: int


class ExistingFile(TypedDict):
    """The file that a request would overwrite."""

    exists: bool | None  # None if that is not known.
    content: str | None
    note: str | None  # Why the content cannot be shown.


class Subagent(TypedDict):
    agentId: str
    agentType: str
    startedAt: int
    endedAt: NotRequired[int]
    outcome: NotRequired[Literal["done", "failed", "stopped"]]
    currentTool: NotRequired[str]
    description: NotRequired[str]


class Event(TypedDict):
    seq: int
    event: str  # The CLI's own name for it.
    kind: EventKind
    display: EventDisplay
    sessionId: str
    receivedAt: int
    toolName: NotRequired[str]
    toolUseId: NotRequired[str]
    status: NotRequired[CallStatus]
    durationMs: NotRequired[int]
    notificationType: NotRequired[str]
    message: NotRequired[str]
    source: NotRequired[str]
    reason: NotRequired[str]
    agentId: NotRequired[str]
    agentType: NotRequired[str]
    summary: NotRequired[str]
    payload: Json
    truncated: NotRequired[bool]


class Message(TypedDict):
    id: str
    text: str
    imageCount: int
    state: MessageState
    note: str | None
    createdAt: int


class Broadcast(TypedDict):
    delivered: int
    queued: int
    failed: int
    offline: int
    total: int


class Frame(TypedDict):
    seq: int
    event: str
    data: Any


CleanupKind = Literal["trash", "session", "stray"]


class CleanupItem(TypedDict):
    path: str
    reason: str
    kind: CleanupKind
    sessionId: str | None
    bytes: int


class Cleanup(TypedDict):
    remove: list[CleanupItem]
    keep: list[CleanupItem]
    sizes: dict[str, int]
    oldEvents: int
    unusedDatabaseBytes: int


Role = Literal["user", "assistant", "tool", "notice"]


class ConversationItem(TypedDict):
    id: str
    role: Role
    text: str
    at: int
    toolName: NotRequired[str]
    toolUseId: NotRequired[str]
    images: NotRequired[list[str]]  # The ids of the images that were sent with it.
    truncated: NotRequired[bool]


class CallOutcome(TypedDict):
    status: CallStatus
    error: NotRequired[str]


class Conversation(TypedDict):
    conversationId: str | None
    claudeSessionId: str | None
    previousId: str | None  # On the first page: the conversation before it, as after `/clear`.
    start: int
    end: int
    items: list[ConversationItem]
    outcomes: dict[str, CallOutcome]  # By `toolUseId`. The call may be on an earlier page.


class ScreenText(TypedDict):
    text: str
    cols: int | None  # None once the pane is gone.
    rows: int | None


class Activity(TypedDict):
    bucketMs: int
    endsAt: int
    counts: dict[str, list[int]]


class Repo(TypedDict):
    path: str
    name: str
    lastUsedAt: int


class Relocated(TypedDict):
    repoPath: str
    oldPaths: list[str]
    sessionIds: list[str]


class Branches(TypedDict):
    path: str
    current: str | None
    branches: list[str]


class SignInLink(TypedDict):
    url: str
    code: str
    expiresAt: int


class Device(TypedDict):
    id: str
    name: str
    createdAt: int
    lastSeenAt: int
    current: bool
    push: bool
    bound: bool


class Sent(TypedDict):
    sent: int
    failures: list[str]


class Step(TypedDict):
    id: str
    title: str
    detail: str
    status: StepStatus
    position: int


class Queue(TypedDict):
    sessionId: str
    approved: bool
    revision: int
    steps: list[Step]


class Task(Created):
    id: str
    title: str
    repoPath: str
    baseBranch: str
    startedFrom: StartedFrom | None
    agentProvider: str
    sandboxProfile: SandboxProfile | None
    state: TaskState
    note: str | None
    sessionId: str | None
    scheduleId: str | None
    after: list[str]
    priority: int
    position: float
    paused: bool
    changedNothing: bool
    commit: str | None  # It has the work of a task that is done.
    leadId: str | None  # The session that added it.
    createdAt: int
    updatedAt: int


class WholeTask(Task):
    prompt: str
    finalAnswer: str | None


class AddedTasks(Created):
    tasks: list[Task]
    skipped: list[str]  # Lines that are neither an item, a part of one nor a heading.


class BacklogStatus(TypedDict):
    paused: bool
    hold: str | None  # Why some or all tasks cannot start.
    heldProviders: dict[str, str]  # Those whose own limits hold their tasks, with the reason.
    running: int
    maxAgents: int


class UsageTotals(TypedDict):
    total: int
    input: int
    output: int
    cacheRead: int
    cacheWrite: int
    messageCount: int
    costUsd: float | None  # None if any of it is unpriced.
    pricedCostUsd: float


class UsageSummary(UsageTotals):
    available: bool
    byModel: dict[str, UsageTotals]
    unpricedModels: list[str]


class SessionUsage(UsageSummary):
    bySubagent: dict[str, UsageTotals]
    skippedLines: int
    contextTokens: int | None
    contextPct: float | None


class AllUsage(UsageSummary):
    byRepo: dict[str, UsageTotals]
    bySession: dict[str, UsageTotals]
    byDay: dict[str, UsageTotals]
    pricesDated: str


class LimitWindow(TypedDict):
    usedPct: float
    resetsAt: int


class PlanWindows(TypedDict):
    fiveHour: LimitWindow | None
    sevenDay: LimitWindow | None


class Limits(PlanWindows):
    """The windows at the top are Claude Code's."""

    byProvider: dict[str, PlanWindows]  # Those that have reported a window that has not reset.
    holdPct: float


class Usage(AllUsage):
    limits: Limits
    dailyBudgetUsd: float | None


class Host(TypedDict):
    name: str
    kind: Literal["local", "nomad"]
    ready: bool
    sessions: int
    note: str | None  # Why it is not ready.


class CheckResult(TypedDict):
    check: str
    result: Literal["ok", "warning", "failed"]
    detail: str


class NodeCheck(CheckResult):
    host: str
