"""Reads what a session was asked and what it said, from its timeline or its transcript."""

from typing import Literal, TypedDict

from shepherd.client import ApiError, Client
from shepherd.domain import responses
from shepherd.domain.display_responses import EventDisplay


class Turn(TypedDict):
    kind: Literal["prompt", "answer", "error"]
    text: str


class FailedCall(TypedDict):
    summary: str
    status: responses.CallStatus
    error: str


def turns_and_failures(client: Client, session_id: str) -> tuple[list[Turn], list[FailedCall]]:
    """Return the prompts and how each turn ended, and the tool calls that failed or were denied."""
    turns: list[Turn] = []
    failures: list[FailedCall] = []
    for event in client.timeline(session_id):
        display = display_of(event)
        if event.get("status") in ("error", "denied"):
            summary, error = event.get("summary", ""), display.get("error", "")
            failures.append({"summary": summary, "status": event["status"], "error": error})
        elif "agentId" in event:
            continue
        elif ends_turn(event) and (text := closing_words(client, session_id, event)):
            turns.append({"kind": "error" if _has_failed(display) else "answer", "text": text})
        elif event.get("kind") == "prompt" and display.get("text") and "automatic" not in display:
            prompt = whole_display(client, session_id, event)["text"]
            turns.append({"kind": "prompt", "text": prompt})
    return turns or _turns_in_transcript(client, session_id), failures


def display_of(event: responses.Event) -> EventDisplay:
    return event.get("display", {})  # An older server sends none.


def ends_turn(event: responses.Event) -> bool:
    """Say whether a turn has ended with an answer or an error."""
    return display_of(event).get("ending", "interrupted") != "interrupted"


def closing_words(client: Client, session_id: str, event: responses.Event) -> str:
    """Return the whole answer that ended a turn, or the error that did."""
    display = whole_display(client, session_id, event)
    if _has_failed(display):
        return display.get("error") or "The call to the model failed."
    return display.get("text", "").strip()


def whole_display(client: Client, session_id: str, event: responses.Event) -> EventDisplay:
    return display_of(client.event(session_id, event["seq"]) if event.get("truncated") else event)


def _has_failed(display: EventDisplay) -> bool:
    return display.get("ending") in ("error", "limit")


def conversation(client: Client, session_id: str) -> responses.Conversation:
    """Return all pages of the transcript as one."""
    whole = client.conversation(session_id)
    while whole["start"]:
        earlier = client.conversation(session_id, before=whole["start"])
        if earlier["start"] >= whole["start"]:
            break
        whole["start"], whole["items"] = earlier["start"], earlier["items"] + whole["items"]
        whole["outcomes"] = earlier.get("outcomes", {}) | whole.get("outcomes", {})
    return whole


def _turns_in_transcript(client: Client, session_id: str) -> list[Turn]:
    """A session whose status is polled has no timeline."""
    try:
        items = conversation(client, session_id)["items"]
    except ApiError:  # Its CLI keeps the conversation to itself.
        return []
    return [
        {"kind": "prompt" if item["role"] == "user" else "answer", "text": item["text"]}
        for item in items
        if item["role"] in ("user", "assistant")
    ]
