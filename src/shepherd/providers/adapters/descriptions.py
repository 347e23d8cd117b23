"""Says what to show of an adapter's events and tool calls."""

from typing import Any

from shepherd.domain import displays
from shepherd.domain.display_responses import EditDisplay, EventDisplay, FileChange
from shepherd.domain.responses import Json

_CHANGE_KEYS = ("path", "diff", "action", "movedTo")
_ACTIONS = ("edit", "create", "delete")


def edit(given: Json) -> EditDisplay | None:
    fields = dict(given)
    listed = fields.pop("changes", None)
    if not (listed and isinstance(listed, list) and all(map(_is_change, listed))):
        return None
    reason = displays.take_text(fields, "description")
    return {"type": "edit", "changes": [*map(_change, listed)], "reason": reason, "fields": fields}


def of_event(event: Json, payload: Json) -> EventDisplay:
    display, ending = EventDisplay(), event.get("reason")
    if ending:
        display["ending"] = ending
    if text := payload.get("text"):
        display["error" if ending in ("error", "limit") else "text"] = text
    if event.get("status", "ok") != "ok" and (output := payload.get("output")):
        display["error"] = output
    return display


def _is_change(change: Any) -> bool:
    return (
        isinstance(change, dict)
        and {"path", "diff"} <= change.keys() <= {*_CHANGE_KEYS}
        and all(isinstance(value, str) for value in change.values())
        and change.get("action", "edit") in _ACTIONS
    )


def _change(given: Json) -> FileChange:
    action = given.get("action", "edit")
    change: FileChange = {"path": given["path"], "action": action, "diff": given["diff"]}
    if "movedTo" in given:
        change["movedTo"] = given["movedTo"]
    return change
