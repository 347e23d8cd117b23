"""The data of the event stream's frames, where that is not a whole response."""

from typing import Literal

from typing_extensions import TypedDict

from shepherd.domain import responses


class SessionId(TypedDict):
    id: str


class StatusDetails(TypedDict):
    statusSource: responses.StatusSource
    statusNote: str | None
    activity: str | None
    conversationId: str | None
    claudeSessionId: str | None
    openRequests: int
    liveSubagents: int
    backgroundCommands: list[responses.BackgroundCommand]
    exitCode: int | None
    setupFailed: bool


class StatusChange(SessionId, StatusDetails):
    status: responses.Status
    reason: responses.Reason
    statusSince: int
    updatedAt: int


class HookArrival(SessionId):
    event: responses.Event


class SubagentsChange(SessionId):
    subagents: list[responses.Subagent]


class MessageChange(SessionId):
    messageId: str
    state: responses.MessageState
    note: str | None
    queuedMessages: int


class SnapshotChange(SessionId):
    snapshot: str
    headBranch: str | None
    branchNote: str | None


class FilesChange(SessionId):
    changedFiles: int | None
    collidesIn: list[str]


class UsageChange(SessionId):
    costUsd: float | None
    contextPct: float | None


class ClosedRequest(TypedDict):
    id: str
    sessionId: str
    outcome: Literal["answered", "gone"]


class AnsweredRequest(TypedDict):
    id: str
    sessionId: str
    decision: str


class BacklogChange(TypedDict):
    tasks: list[responses.Task]
    status: responses.BacklogStatus


class ScheduleId(TypedDict):
    id: str
