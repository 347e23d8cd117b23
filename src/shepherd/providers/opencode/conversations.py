"""Follows OpenCode's conversations, which it calls sessions, and turns their events into reports.

The one that the UI has opened is the main agent. Any other that takes a turn is a sub-agent.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from shepherd.domain.observations import Ending
from shepherd.domain.responses import Json
from shepherd.providers.adapters.reports import Report, Usage
from shepherd.providers.opencode import calls
from shepherd.system.clock import now_ms

MESSAGE_KEY = "shepherdMessage"  # In the metadata of a prompt's text, it has the message's id.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError)

# These repeat what another event says, or concern only the UI.
_NOISE = re.compile(
    r"session\.(idle|diff)|(permission|question)\.(replied|rejected)|todo\.updated"
    r"|(file|lsp|tui|vcs|project|server|plugin|catalog|integration|reference|installation)\..*"
)
_QUIET_PARTS = ("step-start", "reasoning", "snapshot", "patch", "file", "agent", "compaction")
_LONG_WAIT_MS = 60_000  # OpenCode's own pauses between retries are shorter.
_MAX_MESSAGES = 200


@dataclass
class _Turn:
    answer: str = ""
    ending: Ending | None = None
    error: str = ""
    is_retrying: bool = False
    in_step: bool = False  # A model call or its tools are running.
    is_halting: bool = False


@dataclass
class _Message:
    info: Json
    context_size: int | None
    reported: set[tuple[str, str]] = field(default_factory=set)  # A part is sent again and again.


class Conversations:
    def __init__(self, report: Callable[[Report], None], cwd: Path) -> None:
        self._send, self._cwd = report, cwd
        self.main = ""
        self.is_at_home = True  # The UI shows no conversation, so a prompt there starts one.
        self.turns: dict[str, _Turn] = {}
        self.at_limit: set[str] = set()  # Those that wait for a limit to reset.
        self.unconfirmed: set[str] = set()  # The ids of Shepherd's messages that are on their way.
        self.folders: dict[str, str] = {}  # By call id, for running commands that name a folder.
        self._has_failed = False  # The main agent's last turn has not simply finished.
        self._infos: dict[str, Json] = {}
        self._messages: dict[str, _Message] = {}

    def opened(self, info: Json, note: str = "") -> None:
        """The UI has started, resumed or forked a conversation."""
        opened, earlier = info["id"], self.main
        self._infos[opened] = info
        if info.get("parentID") or opened == earlier:
            return
        if opened in self.turns:
            self._report(opened, Report("subagent-ended", "session.opened"))
        self.main, self._has_failed = opened, False
        self._report(opened, Report("conversation-started", "session.opened", text=note))
        for busy in self.turns.keys() & {earlier, opened}:  # Leaving one does not stop it.
            self._report_start(busy)

    def fail(self, why: str) -> None:
        """Report an error from outside any turn, unless the last turn has given a better one."""
        if not (self._has_failed or self.main in self.turns):
            self._has_failed = True
            self._report(self.main, Report("turn-ended", "session.error", ending="error", text=why))

    def expect_interrupt(self, conversation: str) -> None:
        """No event says that a turn was interrupted between two model calls."""
        if turn := self.turns.get(conversation):
            turn.ending = "interrupted"

    def attributed(self, report: Report, conversation: str) -> Report:
        report.conversation = self.main
        if conversation != self.main:
            report.agent_id = conversation
            report.agent_type = self._infos.get(conversation, {}).get("agent") or "session"
        return report

    def take(self, event: Json) -> None:
        """Raise one of `MALFORMED` only if the status can no longer be known."""
        name, given = str(event.get("type")), event.get("properties")
        if name == "session.status" and isinstance(given, dict):
            self._status(given["sessionID"], given["status"])
            return
        conversation, report = self.main, None
        try:
            conversation = str((given or {}).get("sessionID") or self.main)
            report = self._translate(name, conversation, event)
        except MALFORMED:
            report = Report("other")
        if report:
            report.name, report.original = name[:200], None if report.usage else given
            self._report(conversation, report)

    def _translate(self, name: str, conversation: str, event: Json) -> Report | None:
        given = event.get("properties") or {}
        match name:
            case "session.created" if self.is_at_home:  # Otherwise a plugin may have made it.
                self.opened(given["info"])
            case "session.created" | "session.updated":
                self._infos[conversation] = dict(given["info"])
            case "session.error":
                return self._error(given.get("sessionID"), given["error"])
            case "session.compacted":
                return Report("notice", text="The conversation was compacted.")
            case "message.updated":
                self._message(conversation, given["info"], event.get("contextSize") or None)
            case "message.part.updated":
                return self._part(conversation, given["part"])
            case _ if not _NOISE.fullmatch(name):
                return Report("other")
        return None

    def _report(self, conversation: str, report: Report) -> None:
        self._send(self.attributed(report, conversation))

    def _report_start(self, conversation: str) -> None:
        report = Report("turn-started", "session.status")
        if conversation != self.main:
            title = self._infos.get(conversation, {}).get("title", "")
            report.kind, report.text = "subagent-started", re.sub(r" \(@\S+ subagent\)$", "", title)
        self._report(conversation, report)

    def _begin_turn(self, conversation: str) -> _Turn:
        if conversation not in self.turns:
            self.turns[conversation] = _Turn()
            self._report_start(conversation)
        return self.turns[conversation]

    def _status(self, conversation: str, status: Json) -> None:
        was_at_limit = conversation in self.at_limit
        self.at_limit.discard(conversation)
        if status["type"] == "idle":
            self._end_turn(conversation)
            if was_at_limit and self.main in self.turns and not self.at_limit:
                self._report_start(self.main)
            return
        turn = self._begin_turn(conversation)
        turn.is_retrying = status["type"] == "retry"
        if turn.ending == "error":  # It goes on after all, as when a full context is compacted.
            turn.ending, turn.error = None, ""
        if turn.is_retrying and status["next"] - now_ms() > _LONG_WAIT_MS:
            self.at_limit.add(conversation)
            if self.main not in self.turns:  # Otherwise a sub-agent's wait holds it up too.
                return
            report = Report("turn-ended", "session.status", text=status["message"], ending="limit")
            report.resets_at, report.goes_on = int(status["next"]), True
            self._report(self.main, report)
        elif turn.is_retrying:
            self._report(conversation, Report("retry", "session.status", text=status["message"]))
        elif was_at_limit and self.main in self.turns and not self.at_limit:
            self._report_start(self.main)

    def _end_turn(self, conversation: str) -> None:
        if (turn := self.turns.get(conversation)) and turn.is_halting:
            # A step that fails says `idle` before it cleans up, and again afterwards. OpenCode 1.19
            # would store a prompt that came in between, but start no turn for it.
            turn.is_halting = False
        elif turn:
            del self.turns[conversation]
            ending = turn.ending or ("interrupted" if turn.is_retrying else "finished")
            report = Report("turn-ended", "session.status", ending=ending)
            report.text = turn.answer if ending == "finished" else turn.error
            if conversation != self.main:
                report.kind = "subagent-ended"
            else:
                self._has_failed = ending != "finished"
            self._report(conversation, report)

    def _error(self, conversation: str | None, error: Json) -> Report | None:
        about, is_abort = error.get("data") or {}, error["name"] == "MessageAbortedError"
        text = str(about.get("message") or error["name"])
        if turn := self.turns.get(conversation or ""):
            turn.is_halting = turn.in_step
            if is_abort:
                turn.ending = "interrupted"
            elif turn.ending is None:
                turn.ending = "limit" if about.get("statusCode") == 429 else "error"
                turn.error = text
        elif conversation != self.main:
            return Report("notice", text=text)
        elif not is_abort:
            self.fail(text)
        return None

    def _message(self, conversation: str, info: Json, context_size: int | None) -> None:
        born_at = self._infos.get(conversation, {}).get("time", {}).get("created", 0)
        if info["time"]["created"] < born_at:  # A fork copies the earlier messages.
            return
        if info["role"] == "assistant" and (turn := self.turns.get(conversation)):
            turn.in_step = "completed" not in info["time"]
            turn.is_halting &= turn.in_step
        self._messages.setdefault(info["id"], _Message(info, context_size)).info = info
        if len(self._messages) > _MAX_MESSAGES:  # Drop the one that has been quiet for longest.
            del self._messages[next(iter(self._messages))]

    def _part(self, conversation: str, part: Json) -> Report | None:
        if (message := self._messages.pop(part["messageID"], None)) is None:
            return None
        self._messages[part["messageID"]] = message
        report = self._describe(conversation, message, part)
        if report is None or (part["id"], report.kind) in message.reported:
            return None
        message.reported.add((part["id"], report.kind))
        self.folders.pop(report.call_id, None)
        if report.kind == "tool-started" and report.tool == "bash" and "cwd" in report.input:
            self.folders[report.call_id] = report.input["cwd"]
        if report.message_id in self.unconfirmed:
            self.unconfirmed.remove(report.message_id)
            self._begin_turn(conversation)  # So a delivered message never shows the last ending.
        elif report.kind == "answer" and conversation in self.turns:
            self.turns[conversation].answer = report.text
        return report

    def _describe(self, conversation: str, message: _Message, part: Json) -> Report | None:
        match part["type"]:
            case "text" if part.get("synthetic") or part.get("ignored"):
                return None
            case "text" if message.info["role"] == "user":
                message_id = (part.get("metadata") or {}).get(MESSAGE_KEY)
                return Report("prompt", text=part["text"], message_id=message_id)
            case "text":
                is_whole = "end" in part.get("time", {}) and not message.info.get("summary")
                return Report("answer", text=part["text"]) if is_whole and part["text"] else None
            case "tool" if part["state"]["status"] == "pending":
                return None
            case "tool" if part["state"]["status"] == "running":
                return calls.started(part, self._cwd) if conversation in self.turns else None
            case "tool":
                report = calls.ended(part, self._cwd)
                report.is_late = (turn := self.turns.get(conversation)) is None
                if turn and turn.ending == "interrupted" and report.status == "error":
                    report.status = "interrupted"
                return report
            case "step-finish":
                return Report(
                    "usage", usage=usage_of(part, message.info["modelID"], message.context_size)
                )
        return None if part["type"] in _QUIET_PARTS else Report("other", text=part["type"])


def usage_of(part: Json, model: str, context_size: int | None = None) -> Usage:
    tokens = part["tokens"]
    return Usage(
        id=part["id"],
        model=model,
        input=int(tokens["input"]),
        output=int(tokens["output"] + tokens["reasoning"]),
        cache_read=int(tokens["cache"]["read"]),
        cache_write=int(tokens["cache"]["write"]),
        context_size=context_size,
    )
