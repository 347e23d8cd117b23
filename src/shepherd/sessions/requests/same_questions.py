"""Finds the open requests that one yes answers together.

These are the questions whose yes is remembered for a repo, so an agent that started a moment later
would not have asked at all.
"""

from collections.abc import Hashable, Iterable

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers import registry as providers
from shepherd.store import requests
from shepherd.store.database import Database

_REMEMBERED_YES = "Yes, and remember"  # As in the question about a repo's test command.


def question_agreed_to(
    db: Database, session: SessionRecord, request: OpenRequest, answer: Answer
) -> Hashable | None:
    """Return the request's question if other agents may share it and the answer is yes."""
    question = _question(db, session, request)
    if question is None or answer.decision != "allow":
        return None
    if answer.option is None:
        return question
    options = tuple(requests.input_of(db, request.id)["options"])
    return question if options[option_index(options, answer.option)].startswith("Yes") else None


def requests_asking(
    db: Database, sessions: Iterable[SessionRecord], question: Hashable
) -> list[str]:
    return [
        request.id
        for session in sessions
        for request in session.state.all_requests
        if _question(db, session, request) == question
    ]


def _question(db: Database, session: SessionRecord, request: OpenRequest) -> Hashable | None:
    if session.workspace is None or request.kind != "dialog":
        return None
    repo = session.workspace.repo_path
    if request.origin == "consent" and session.asks:
        return repo, session.asks
    details = requests.input_of(db, request.id)
    if request.origin == "question" and details["options"][0].startswith(_REMEMBERED_YES):
        return repo, request.topic, details["text"]
    # A sandboxed or remote agent has a config folder of its own, so it shares trust with no other.
    hooks = providers.of(session).hooks
    if hooks and request.origin == "screen" and session.state.phase == "starting":
        trust = hooks.remembered_question(details["text"])
        return (repo, session.claude_config_dir, trust) if trust else None
    return None
