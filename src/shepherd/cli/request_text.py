"""Writes out a request in full, so that the user sees all that a yes would approve."""

import difflib
import json
from collections.abc import Iterable, Iterator

from shepherd.cli.output import step_lines
from shepherd.client import Client
from shepherd.domain import displays
from shepherd.domain.display_responses import Display, FileChange, Question
from shepherd.domain.errors import ShepherdError
from shepherd.domain.responses import Json, Request
from shepherd.domain.text import counted


def display_of(request: Request) -> Display:
    return request.get("display") or displays.of_request(  # An older server sends none.
        request["kind"], request["toolName"], request["input"], as_dialog=request["asDialog"]
    )


def describe(client: Client, request: Request) -> str:
    if request["kind"] == "queue":
        return f"{request['summary']}:\n{step_lines(request['input']['steps'])}"
    if request["kind"] == "host":
        return f"{request['summary']}, for the rest of the session?"
    return "\n".join(_lines(client, request, display_of(request))).rstrip()


def _lines(client: Client, request: Request, display: Display) -> Iterator[str]:
    if display["type"] == "question":
        yield from map(_question, display["questions"])
    elif display["type"] == "dialog":
        yield f"{display['text'] or display['title']}\n"
        if request["input"].get("topic") == "task":
            yield f"To reply, use `shepherd send {request['sessionId'][:8]}`. Or:"
        yield _numbered(display["options"])
    elif display["type"] == "plan":
        yield display["plan"].strip()
        yield from _fields(display["fields"])
    elif display["type"] == "command":
        yield "Run a command"
        yield from _fields({"command": display["command"]})
        yield from _optional(reason=display["reason"], folder=display["folder"])
        yield from _fields(display["fields"])
    elif display["type"] == "edit":
        yield f"Change {counted(len(display['changes']), 'file')}"
        yield from _optional(reason=display["reason"])
        yield from _fields(display["fields"])
        for change in display["changes"]:
            yield from _change(client, request, change)
    else:
        yield display["tool"] or request["summary"]
        yield from _fields(display["fields"])


def _change(client: Client, request: Request, change: FileChange) -> Iterator[str]:
    yield from _fields({change["action"]: change["path"]})
    yield from _optional(**{"move to": change.get("movedTo")})
    yield from _quoted(change.get("diff", "").splitlines())
    for each in change.get("replacements", ()):
        lines = difflib.ndiff(each["old"].splitlines(), each["new"].splitlines())
        yield from _quoted(line for line in lines if line[0] != "?")
        if each["everywhere"]:
            yield "  Everywhere it occurs in the file."
    if "content" in change:
        yield from _overwrite(client, request, change["content"])


def _overwrite(client: Client, request: Request, content: str) -> Iterator[str]:
    try:
        existing = client.existing_file(request["id"])
    except ShepherdError as error:
        existing = {"exists": None, "content": None, "note": str(error)}
    if existing["content"] is not None:
        old, new = existing["content"].splitlines(True), content.splitlines(True)
        changes = [line.removesuffix("\n") for line in difflib.unified_diff(old, new)][2:]
        removed, added = (sum(line.startswith(sign) for line in changes) for sign in "-+")
        yield from _quoted(changes)
        yield f"This overwrites an existing file. Lines removed: {removed}. Lines added: {added}."
        return
    yield from _fields({"content": content})
    if existing["exists"] is False:
        yield "This creates a new file."
    else:
        verb = "overwrites an existing" if existing["exists"] else "may overwrite an existing"
        yield f"This {verb} file, whose content cannot be shown. {existing['note']}"


def _quoted(lines: Iterable[str]) -> Iterator[str]:
    """Indent an agent's lines, so that none can pass for the name of another file."""
    return (f"    {line}" for line in lines)


def _fields(fields: Json) -> Iterator[str]:
    for key, value in fields.items():
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"  {key}: {text}".replace("\n", "\n    ")


def _optional(**texts: str | None) -> Iterator[str]:
    return _fields({key: text for key, text in texts.items() if text})


def _question(asked: Question) -> str:
    return f"{asked['question']}\n{_numbered(option['label'] for option in asked['options'])}"


def _numbered(labels: Iterable[str]) -> str:
    return "\n".join(f"  {number}. {label}" for number, label in enumerate(labels, 1))
