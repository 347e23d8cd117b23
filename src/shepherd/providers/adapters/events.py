"""Turns an adapter's reports into observations for the reducer and events for the timeline."""

import hashlib

import msgspec

from shepherd.domain import observations as seen
from shepherd.domain.errors import BadInput
from shepherd.domain.prices import MessageUsage, Tokens
from shepherd.domain.responses import Json, LimitWindow
from shepherd.domain.text import one_line
from shepherd.providers import trimming
from shepherd.providers.adapters import descriptions
from shepherd.providers.adapters.reports import Report
from shepherd.providers.protocol import AgentEvent

_WINDOW_NAMES = {5 * 60: "fiveHour", 7 * 24 * 60: "sevenDay"}
_LONGEST_WINDOW_MS = 8 * 86_400_000


def read(body: bytes, at: int, hold: int | None) -> AgentEvent:
    try:
        report = msgspec.json.decode(body, type=Report)
    except (ValueError, RecursionError) as error:
        raise BadInput("invalid agent event", one_line(str(error))) from None
    match report.kind:
        case "channel-lost":
            return AgentEvent(seen.ChannelLost(at=at, why=one_line(report.text, 300)), None)
        case "refusal":
            why = one_line(report.text, 400)
            return AgentEvent(None, None, message_id=report.message_id, refusal=why)
        case "limits":
            return AgentEvent(None, None, limits=_windows(report, at))
        case "usage" if used := report.usage:
            tokens = Tokens(used.input, used.output, used.cache_read, used.cache_write, 0)
            return AgentEvent(
                seen.Hook(at, report.conversation, report.agent_id or None),
                None,
                context_size=None if report.agent_id else used.context_size,
                usage=MessageUsage(used.id, used.model, at, tokens),
            )
    summary = _summarise(report)
    is_call = report.kind in ("tool-started", "tool-ended")
    is_users = report.message_id or not report.agent_id
    return AgentEvent(
        _observe(report, summary, at, hold) if report.conversation else None,
        *_timeline_event(report, summary, at),
        prompt=report.text if report.kind == "prompt" and is_users else None,
        message_id=report.message_id,
        may_change_files=not report.read_only if is_call else None,
        note=one_line(report.text, 400) if report.kind == "conversation-started" else None,
    )


def _windows(report: Report, at: int) -> dict[str, LimitWindow]:
    return {
        _WINDOW_NAMES[window.minutes]: {"usedPct": window.used_pct, "resetsAt": window.resets_at}
        for window in report.windows
        if window.minutes in _WINDOW_NAMES and window.resets_at < at + _LONGEST_WINDOW_MS
    }


def _summarise(report: Report) -> str:
    if not report.tool:
        return one_line(report.text or report.plan)
    if asked := _values(report.input, "questions", "question"):
        return one_line(asked[0])
    subject = report.input.get("command") or ", ".join(_values(report.input, "changes", "path"))
    subject = subject or next((v for v in report.input.values() if isinstance(v, str)), "")
    return one_line(f"{report.tool}: {subject}" if subject else report.tool)


def _values(given: Json, key: str, field: str) -> list[str]:
    entries = given.get(key)
    listed = entries if isinstance(entries, list) else []
    return [str(entry.get(field)) for entry in listed if isinstance(entry, dict)]


def _timeline_event(report: Report, summary: str, at: int) -> tuple[Json, bytes | None]:
    """Return the event, and its whole payload if the event has only a part of it."""
    event = _filled(
        event=report.name or report.kind,
        kind=report.kind,
        receivedAt=at,
        toolName=report.tool,
        toolUseId=report.call_id,
        reason=report.ending if report.kind in ("turn-ended", "subagent-ended") else None,
        agentId=report.agent_id,
        agentType=report.agent_type,
        status=report.status,
        summary=summary,
        durationMs=report.duration_ms,
    ) | {"sessionId": report.conversation}
    payload = _filled(
        text=report.text,
        plan=report.plan,
        input=report.input,
        output=report.output,
        original=report.original,
    )
    event["payload"] = listed = trimming.for_listing(payload)
    event["display"] = descriptions.of_event(event, listed)
    if listed == payload:
        return event, None
    return event | {"truncated": True}, msgspec.json.encode(payload)


def _filled(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value not in ("", None, {})}


def _observe(report: Report, summary: str, at: int, hold: int | None) -> seen.Hook:
    who = at, report.conversation, report.agent_id or None, report.agent_type
    match report.kind:
        case "conversation-started":
            return seen.ConversationStarted(*who, cleared=True)
        case "turn-started":
            return seen.TurnStarted(*who)
        case "retry":
            return seen.Retrying(*who)
        case "tool-started":
            return seen.ToolStarted(*who, report.call_id, seen.ToolUse(report.tool, summary))
        case "tool-ended" if report.is_late:
            return seen.CommandEnded(*who, command_id=report.call_id)
        case "tool-ended":
            return seen.ToolEnded(*who, call_id=report.call_id, tool_name=report.tool)
        case "request":
            return seen.PermissionRequested(
                *who,
                kind=report.request,
                tool=seen.ToolUse(report.tool, summary, f"request {hold}"),
                input=report.input,
                likeness=_likeness(report),
                hold=hold,
                call_id=report.call_id or f"request {hold}",
            )
        case "turn-ended":
            running = report.commands.items()
            return seen.TurnEnded(
                *who,
                ending=report.ending,
                message=report.text,
                running_commands=tuple(seen.Command(k, one_line(c), True) for k, c in running),
                resets_at=report.resets_at,
                goes_on=report.goes_on,
                plan=report.plan,
            )
        case "subagent-started":
            return seen.SubagentStarted(*who, outlasts_turn=True, description=summary)
        case "subagent-ended":
            return seen.TurnEnded(*who, ending=report.ending)
    return seen.Hook(*who)


def _likeness(report: Report) -> str:
    """Return a key that is equal for calls that run the same command or edit the same files."""
    same = dict(report.input)
    if same.keys() & {"command", "changes"}:  # Otherwise the description may be all that is asked.
        same.pop("description", None)
    if "changes" in same:
        deletes = [action == "delete" for action in _values(same, "changes", "action")]
        same["changes"] = [deletes, *(_values(same, "changes", k) for k in ("path", "movedTo"))]
    encoded = msgspec.json.encode((report.tool, same), order="sorted")
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()
