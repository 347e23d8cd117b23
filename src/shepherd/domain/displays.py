"""Builds the displays that are the same for every provider. An agent can forge any input."""

from collections.abc import Callable

from shepherd.domain import display_responses as shown
from shepherd.domain.questions import questions
from shepherd.domain.responses import Json, RequestKind

DescribeCall = Callable[[str | None, Json], shown.Display]


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def without(given: Json, *keys: str) -> Json:
    return {key: value for key, value in given.items() if key not in keys}


def take_text(fields: Json, key: str) -> str | None:
    """Remove and return a field if it is text. Anything else stays, so that it is still shown."""
    return str(fields.pop(key)) if isinstance(fields.get(key), str) else None


def other(tool: str | None, given: Json) -> shown.OtherDisplay:
    return {"type": "other", "tool": tool, "fields": given}


def command(given: Json) -> shown.CommandDisplay | None:
    fields = dict(given)
    if (text := take_text(fields, "command")) is None:
        return None
    reason, folder = take_text(fields, "description"), take_text(fields, "cwd")
    return {
        "type": "command",
        "command": text,
        "reason": reason,
        "folder": folder,
        "fields": fields,
    }


def plan(given: Json) -> shown.PlanDisplay:
    fields = without(given, "review")  # Shepherd adds its reviewer's verdict to the input.
    return {"type": "plan", "plan": take_text(fields, "plan") or "", "fields": fields}


def question(given: Json) -> shown.QuestionDisplay:
    return {"type": "question", "questions": [*map(_question, questions(given))]}


def of_request(
    kind: RequestKind,
    tool: str | None,
    details: Json,
    *,
    as_dialog: bool,
    describe_call: DescribeCall = other,
) -> shown.Display:
    """The kind decides first, so that a tool's input cannot pass for a harmless question."""
    if as_dialog and "options" in details and not questions(details):
        return {
            "type": "dialog",
            "title": text_of(details.get("title")),
            "text": text_of(details.get("text")),
            "options": [*map(text_of, details["options"])],
            "plan": text_of(details.get("plan")) or None,
        }
    if kind == "question":
        return question(details)
    if kind == "plan" and tool is None:
        return plan(details)
    return describe_call(tool, details) if tool else other(None, details)


def whole_file(display: shown.Display) -> shown.FileChange | None:
    """Return the change that replaces a file's whole content. A call has at most one."""
    changes = display["changes"] if display["type"] == "edit" else []
    return next((change for change in changes if "content" in change), None)


def _question(asked: Json) -> shown.Question:
    given = asked.get("options")
    options: list[shown.QuestionOption] = [
        {
            "label": str(option.get("label", "")),
            "description": text_of(option.get("description")),
            "preview": text_of(option.get("preview")),
        }
        for option in (given if isinstance(given, list) else [])
        if isinstance(option, dict)
    ]
    several = asked.get("multiSelect") is True
    return {"question": asked["question"], "options": options, "multiSelect": several}
