"""The events by which features learn of each other's changes. `store.event_bus` delivers them.

A `Frame` is an event that clients also get on the event stream, under its ``name``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from shepherd.domain import frames, responses, shipping_responses, verification_responses
from shepherd.domain.bisection_responses import Bisection
from shepherd.domain.mcp import ToolCall
from shepherd.domain.observations import Ruling
from shepherd.domain.prices import MessageUsage
from shepherd.domain.send_backs import Ending, Sender
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.domain.turns import TurnEnd

_Data = TypeVar("_Data")


class Event:
    pass


@dataclass
class Frame(Event, Generic[_Data]):
    name: ClassVar[str]
    data: _Data


@dataclass
class SessionFrame(Frame[_Data]):
    session: SessionRecord


@dataclass
class SessionEvent(Event):
    session: SessionRecord


class StateLoaded(Event):
    """Memory matches the database: the server has started, or a failed commit was rolled back.

    Events may have been lost, so each feature resumes whatever its stored state calls for.
    """


class ClusterFull(Event):
    """Nomad has no room for a job that is waiting."""


class SidecarConnected(SessionEvent):
    """A sidecar has opened its link, and may have missed orders while it had none."""


class TurnEnded(SessionEvent):
    """The agent has sent its Stop hook. The user's own Stop hooks may still be running."""


@dataclass
class TurnClosed(SessionEvent):
    """A turn is over, however it ended and whether an event or polling has said so."""

    end: TurnEnd
    noticed_at: int


class ReviewApproved(SessionEvent):
    """The automatic reviewer has approved the work, so what waited for that can go on."""


class UserPrompted(SessionEvent):
    """The agent has taken a prompt from the user, through Shepherd or in its terminal."""


class RequestWithheld(SessionEvent):
    """A request has opened that the reviewer or the rules see before the user."""


@dataclass
class AnsweredByRule(SessionEvent):
    request: OpenRequest
    ruling: Ruling


@dataclass
class PromptSubmitted(SessionEvent):
    prompt: str
    message_id: str | None = None


@dataclass
class MessageRefused(SessionEvent):
    message_id: str
    why: str


@dataclass
class TokensUsed(SessionEvent):
    agent_id: str
    usage: MessageUsage


@dataclass
class ToolUsed(SessionEvent):
    """A tool call has started or ended."""

    may_change_files: bool


@dataclass
class McpToolCalled(SessionEvent):
    """The agent has called one of Shepherd's MCP tools, and its sidecar awaits the reply."""

    seq: int
    call: ToolCall
    is_late: bool  # The sidecar has stopped waiting.


@dataclass
class LimitsReported(SessionEvent):
    windows: Mapping[str, responses.LimitWindow]


@dataclass
class SendBackEnded(SessionEvent):
    """Work that was sent back to the agent will get no answer."""

    sender: Sender
    ending: Ending


class SessionCreated(SessionFrame[responses.Session]):
    name = "session:new"


class SessionUpdated(SessionFrame[responses.Session]):
    name = "session:updated"


class SessionRestored(SessionFrame[responses.Session]):
    name = "session:restored"


class SessionArchived(SessionFrame[frames.SessionId]):
    name = "session:archived"


class SessionRemoved(SessionFrame[frames.SessionId]):
    name = "session:removed"


class StatusChanged(SessionFrame[frames.StatusChange]):
    name = "session:status"


class ActivityChanged(SessionFrame[frames.StatusChange]):
    name = "session:activity"


class SubagentsChanged(SessionFrame[frames.SubagentsChange]):
    name = "session:subagents"


class MessageChanged(SessionFrame[frames.MessageChange]):
    name = "session:message"


class SnapshotTaken(SessionFrame[frames.SnapshotChange]):
    name = "session:snapshot"


class CheckpointsChanged(SessionFrame[frames.SessionId]):
    name = "session:checkpoints"


class ChangedFilesCounted(SessionFrame[frames.FilesChange]):
    name = "session:changes"


class UsageChanged(SessionFrame[frames.UsageChange]):
    name = "session:usage"


class RequestOpened(SessionFrame[responses.Request]):
    name = "request:new"


class RequestClosed(SessionFrame[frames.ClosedRequest]):
    name = "request:closed"


class RequestAnswered(SessionFrame[frames.AnsweredRequest]):
    name = "request:answered"


class QueueChanged(SessionFrame[responses.Queue]):
    name = "queue:update"


class LandingChanged(Frame[shipping_responses.Landing]):
    name = "landing:update"


class CollisionsChanged(Frame[list[shipping_responses.Collision]]):
    name = "collisions:update"


class TrialMergesChanged(Frame[list[verification_responses.TrialMerge]]):
    name = "trial-merges:update"


class BisectionChanged(Frame[Bisection]):
    name = "bisection:update"


class BacklogChanged(Frame[frames.BacklogChange]):
    name = "backlog:update"


class SchedulesChanged(Frame[frames.ScheduleId]):
    name = "schedules:update"


class LimitsChanged(Frame[responses.Limits]):
    name = "usage:limits"


class HostsChanged(Frame[responses.Json]):
    name = "hosts:update"


class RulesChanged(Frame[responses.Json]):
    name = "rules:update"


class DevicesChanged(Frame[responses.Json]):
    name = "devices:update"
