"""Follows the app server's threads, and turns its notifications into reports.

The thread that the UI has opened is the main agent. Any other that takes a turn is a sub-agent.
"""

import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from shepherd.domain.observations import Ending
from shepherd.domain.responses import Json
from shepherd.providers.adapters.reports import Report, Usage, Window
from shepherd.providers.codex import items

# These stream a part of what a later event has in full, or only concern the UI.
_NOISE = re.compile(
    r".*([dD]elta|PartAdded|/progress|/patchUpdated)|(fuzzyFileSearch|fs|app|skills)/.*"
    r"|thread/(started|status/changed|readState/changed|name/updated|goal/cleared|queue/changed)"
    r"|turn/diff/updated|remoteControl/status/changed|mcpServer/startupStatus/updated"
)
_WARNINGS = ("warning", "configWarning", "guardianWarning", "deprecationNotice")
_ENDINGS: dict[str, Ending] = {"completed": "finished", "interrupted": "interrupted"}
_LIMITS = ("usageLimitExceeded", "rateLimitExceeded")
_DROPPED = "The turn ended before the agent had read it. Send it again."


class Threads:
    def __init__(self, report: Callable[[Report], None], cwd: Path) -> None:
        self._send, self._cwd = report, cwd
        self.main = ""
        self.turns: dict[str, str] = {}  # The turn that each thread is in.
        self.items: dict[str, Json] = {}  # The calls that are running.
        self.launched: set[str] = set()  # Those of them that have got past any approval.
        self._owners: dict[str, tuple[str, str]] = {}  # Their threads and turns.
        self._models: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._hidden: set[str] = set()  # The UI's own threads, such as the one for a title.
        self._answers: dict[str, str] = {}
        self._plan = ""
        self._unread: dict[str, str] = {}  # The turn that each of Shepherd's messages waits in.
        self._read: set[str] = set()
        self._ended_turns: deque[str] = deque(maxlen=100)

    def opened(self, result: Json, note: str) -> None:
        """The UI has started, resumed or forked a thread."""
        thread, earlier = result["thread"], self.main
        self._models[thread["id"]] = result["model"]
        if thread["ephemeral"] and result["approvalPolicy"] == "never":
            self._hidden.add(thread["id"])
        if thread["ephemeral"] or thread.get("parentThreadId") or thread["id"] == earlier:
            return
        if thread["id"] in self.turns:
            self._report(thread["id"], Report("subagent-ended", "thread/resume"))
        self.main = thread["id"]
        self._report(self.main, Report("conversation-started", "thread/started", text=note))
        for thread_id in self.turns.keys() & {earlier, self.main}:  # Leaving one does not stop it.
            self._turn_started(thread_id, None)

    def fail(self, why: str) -> None:
        self._report(self.main, Report("turn-ended", "turn/start", ending="error", text=why))

    def expect_message(self, message_id: str, turn_id: str) -> None:
        """The events that followed the call's response may already have been taken."""
        if message_id in self._read:
            return
        if turn_id in self._ended_turns:
            self._report(self.main, Report("refusal", message_id=message_id, text=_DROPPED))
        else:
            self._unread[message_id] = turn_id

    def turn_of(self, call_id: str) -> str | None:
        return self._owners[call_id][1] if call_id in self._owners else None

    def attributed(self, report: Report, thread_id: str) -> Report:
        report.conversation = self.main
        if thread_id != self.main:
            report.agent_id, report.agent_type = thread_id, "thread"
        return report

    def take(self, method: str, params: Json) -> None:
        thread_id = params.get("threadId") or self.main
        if thread_id in self._hidden or _NOISE.fullmatch(method):
            return
        report: Report | None = None
        match method:
            case "turn/started":
                self.turns[thread_id] = params["turn"]["id"]
                self._turn_started(thread_id, params)
            case "turn/completed":
                self._turn_ended(thread_id, params)
            case "item/started":
                report = self._item_started(thread_id, params)
            case "item/completed":
                report = self._item_ended(thread_id, params["item"])
            case "error" if params.get("willRetry"):
                report = Report("retry", text=params["error"]["message"])
            case "error":
                pass  # The end of the turn has it too.
            case "thread/settings/updated":
                self._models[thread_id] = params["threadSettings"]["model"]
            case "thread/tokenUsage/updated":
                if thread_id in self.turns:  # A resumed or forked thread repeats its last count.
                    self._report(thread_id, self._usage(thread_id, params["tokenUsage"]))
            case "account/rateLimits/updated":
                if windows := _windows(params["rateLimits"]):
                    self._report(self.main, Report("limits", windows=windows))
            case _ if method in _WARNINGS:
                report = Report("notice", text=params.get("message") or params.get("summary") or "")
            case _:
                report = Report("other")
        if report:
            report.name, report.original = method, params
            self._report(thread_id, report)

    def _report(self, thread_id: str, report: Report) -> None:
        self._send(self.attributed(report, thread_id))

    def _turn_started(self, thread_id: str, params: Json | None) -> None:
        report = Report("turn-started", "turn/started", original=params)
        if thread_id != self.main:
            report.kind, report.text = "subagent-started", self._names.get(thread_id, "")
        self._report(thread_id, report)

    def _turn_ended(self, thread_id: str, params: Json) -> None:
        turn, error = params["turn"], params["turn"].get("error") or {}
        self.turns.pop(thread_id, None)
        self._ended_turns.append(turn["id"])
        for message_id in [key for key, turn_id in self._unread.items() if turn_id == turn["id"]]:
            del self._unread[message_id]
            self._report(thread_id, Report("refusal", message_id=message_id, text=_DROPPED))
        report = Report("subagent-ended", "turn/completed", original=params)
        report.ending = _ENDINGS.get(turn["status"]) or ("limit" if _is_limit(error) else "error")
        answer = self._answers.pop(thread_id, "")
        report.text = error.get("message") or (answer if report.ending == "finished" else "")
        for call_id in [key for key, owner in self._owners.items() if owner[0] == thread_id]:
            call = items.started(self.items[call_id], self._cwd)
            if call_id in self.launched and "command" in self.items[call_id]:  # It goes on.
                report.commands[call_id] = call.input["command"]
            else:
                del self.items[call_id], self._owners[call_id]
                call.kind, call.name, call.status = "tool-ended", report.name, "interrupted"
                self._report(thread_id, call)
        if thread_id == self.main:
            report.kind = "turn-ended"
            report.plan, self._plan = self._plan if report.ending == "finished" else "", ""
        self._report(thread_id, report)

    def _item_started(self, thread_id: str, params: Json) -> Report | None:
        item = params["item"]
        if item["type"] == "subAgentActivity":
            self._names[item["agentThreadId"]] = item["agentPath"].rpartition("/")[2]
            if item.get("model"):
                self._models[item["agentThreadId"]] = item["model"]
        if item["type"] not in items.TOOL_TYPES:
            return None
        is_known = item["id"] in self.items
        if item.get("processId"):
            self.launched.add(item["id"])
        self.items[item["id"]], self._owners[item["id"]] = item, (thread_id, params["turnId"])
        return None if is_known else items.started(item, self._cwd)

    def _item_ended(self, thread_id: str, item: Json) -> Report | None:
        match item["type"]:
            case "userMessage":
                if message_id := item.get("clientId"):
                    self._unread.pop(message_id, None)
                    self._read.add(message_id)
                text = "\n".join(part["text"] for part in item["content"] if "text" in part)
                return Report("prompt", text=text, message_id=message_id)
            case "agentMessage":
                self._answers[thread_id] = item["text"]
                return Report("answer", text=item["text"])
            case "plan":
                self._plan = item["text"] if thread_id == self.main else self._plan
                return Report("answer", text=item["text"])
            case "contextCompaction":
                return Report("notice", text="The conversation was compacted.")
            case "reasoning" | "subAgentActivity":
                return None
            case kind if kind in items.TOOL_TYPES:
                self.items.pop(item["id"], None)
                self.launched.discard(item["id"])
                _, turn_id = self._owners.pop(item["id"], ("", ""))
                report = items.ended(item, self._cwd)
                report.is_late = turn_id != self.turns.get(thread_id)
                return report
        return Report("other", text=item["type"])

    def _usage(self, thread_id: str, counts: Json) -> Report:
        last = counts["last"]
        read, written = last["cachedInputTokens"], last.get("cacheWriteInputTokens") or 0
        usage = Usage(
            id=f"{thread_id}:{counts['total']['totalTokens']}",
            model=self._models.get(thread_id) or self._models[self.main],
            input=max(last["inputTokens"] - read - written, 0),
            output=last["outputTokens"],
            cache_read=read,
            cache_write=written,
            context_size=counts.get("modelContextWindow"),
        )
        return Report("usage", usage=usage)


def _is_limit(error: Json) -> bool:
    info = error.get("codexErrorInfo")
    if isinstance(info, dict):
        return any(details.get("httpStatusCode") == 429 for details in info.values())
    return info in _LIMITS


def _windows(limits: Json) -> list[Window]:
    given = (limits.get(name) or {} for name in ("primary", "secondary"))
    return [
        Window(window["windowDurationMins"], window["usedPercent"], window["resetsAt"] * 1000)
        for window in given
        if window.get("windowDurationMins") and window.get("resetsAt")
    ]
