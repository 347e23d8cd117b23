"""Reads what a session was asked and what it said, from its timeline or its transcript."""

from typing import Literal, TypedDict

from shepherd.client import Client
from shepherd.domain import responses

# Claude Code submits these itself, when a background task ends.
_NOTIFICATION = "<task-notification>"
_TURN_ENDINGS = ("Stop", "StopFailure")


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
        if event.get("status") in ("error", "denied"):
            summary, error = event.get("summary", ""), str(event["payload"].get("error", ""))
            failures.append({"summary": summary, "status": event["status"], "error": error})
        elif ends_turn(event) and (text := closing_words(client, session_id, event)):
            turns.append({"kind": "answer" if event["event"] == "Stop" else "error", "text": text})
        elif event["event"] == "UserPromptSubmit":
            prompt = str(whole_payload(client, session_id, event).get("prompt", ""))
            if prompt and not prompt.startswith(_NOTIFICATION):
                turns.append({"kind": "prompt", "text": prompt})
    return turns or _turns_in_transcript(client, session_id), failures


def ends_turn(event: responses.Event) -> bool:
    return event["event"] in _TURN_ENDINGS


def closing_words(client: Client, session_id: str, event: responses.Event) -> str:
    """Return the whole answer that ended a turn, or the error that did."""
    payload = whole_payload(client, session_id, event)
    said = str(payload.get("last_assistant_message") or "").strip()
    if event["event"] == "Stop":
        return said
    details = str(payload.get("error_details") or "")
    texts = (said or str(payload.get("error") or ""), "" if details in said else details)
    return "\n".join(filter(None, texts)) or "The call to the model failed."


def whole_payload(client: Client, session_id: str, event: responses.Event) -> responses.Json:
    return (client.event(session_id, event["seq"]) if event.get("truncated") else event)["payload"]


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
    """Without hooks, a session has no timeline."""
    return [
        {"kind": "prompt" if item["role"] == "user" else "answer", "text": item["text"]}
        for item in conversation(client, session_id)["items"]
        if item["role"] in ("user", "assistant")
    ]
