"""Picks what is searchable from a session's record, events and messages, for any provider."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from shepherd.domain.responses import Event
from shepherd.domain.session import SessionRecord
from shepherd.providers import registry as providers
from shepherd.providers.protocol import Provider
from shepherd.search.index import FROM_MESSAGE, Entry
from shepherd.store import messages, timeline
from shepherd.store.reader import Reads

_CALLS = ("tool-started", "request", "tool-ended")
_ANSWERS = ("answer", "turn-ended", "subagent-ended")


def of_record(session: SessionRecord) -> list[Entry]:
    prompt = session.prompt.strip()
    return [Entry("prompt", prompt, session.created_at)] if prompt else []


def of_messages(db: Reads, session: SessionRecord) -> list[Entry]:
    """Without events, only Shepherd's own messages and what polling saw of an answer are known."""
    sent, state = messages.delivered(db, session.id), session.state
    found = [Entry("prompt", each.text.strip(), each.created_at, FROM_MESSAGE) for each in sent]
    if state.status.reason == "finished" and state.message:
        found.append(Entry("answer", state.message, state.phase_at, FROM_MESSAGE))
    return found


def of_events(
    db: Reads, session: SessionRecord, after: int, limit: int
) -> tuple[list[Entry], int | None]:
    """Return the entries of the next events and the last one's number, or None if none is left."""
    provider, last = providers.of(session), None
    found: dict[tuple[str, str], Entry] = {}  # Several events can report one call or answer.
    for seq, listed, payload in timeline.stored_page(db, session.id, after, limit):
        last = seq
        # An agent can forge events, and one that cannot be read must not stop the others.
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            for entry in _of_event(session, provider, timeline.with_payload(listed, payload)):
                if text := entry.text.strip():
                    found[entry.kind, text] = entry._replace(text=text)
    return list(found.values()), last


def _workspace_folders(session: SessionRecord) -> list[str]:
    """List every folder in which the session's workspace has been."""
    places = [place.path for place in session.placements if place.path]
    return [session.workspace.path, *places, *session.node_paths] if session.workspace else []


def _of_event(session: SessionRecord, provider: Provider, event: Event) -> Iterator[Entry]:
    kind, at, seq = event["kind"], event["receivedAt"], event["seq"]
    if kind not in ("prompt", *_CALLS, *_ANSWERS):
        return
    display = provider.describe_event(dict(event), event["payload"], with_call=True)["display"]
    if kind == "prompt" and not display.get("automatic"):
        yield Entry("prompt", provider.as_typed(display.get("text", "")), at, seq)
    elif kind in _ANSWERS:
        yield Entry("answer", display.get("text", ""), at, seq)
    if (call := display.get("call")) is None:
        return
    if call["type"] == "command":
        yield Entry("command", call["command"], at, seq)
    elif call["type"] == "plan":
        yield Entry("answer", call["plan"], at, seq)
    elif call["type"] == "edit" and event.get("status") == "ok":
        for change in call["changes"]:
            for path in filter(None, (change["path"], change.get("movedTo"))):
                yield Entry("file", _in_repo(session, path), at)


def _in_repo(session: SessionRecord, path: str) -> str:
    """Return a path relative to the repo's root if it is in the workspace, or else in full."""
    workspace = session.workspace
    start = f"{workspace.path}/{workspace.subfolder}" if workspace else session.external_folder
    path = posixpath.normpath(posixpath.join(start or "", path))
    inside = (folder for folder in _workspace_folders(session) if path.startswith(f"{folder}/"))
    return path[len(folder) + 1 :] if (folder := next(inside, None)) else path
