"""Describes an open request for clients."""

from shepherd.domain import actions, displays, responses, rule_offers
from shepherd.domain.display_responses import Display
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers import registry as providers


def display_of(session: SessionRecord, request: OpenRequest, details: responses.Json) -> Display:
    return displays.of_request(
        request.kind,
        request.tool_name,
        details,
        as_dialog=_is_dialog(request),
        describe_call=providers.of(session).describe_call,
    )


def request_response(
    session: SessionRecord, request: OpenRequest, details: responses.Json
) -> responses.Request:
    accepts: list[responses.AnswerOption] = []
    if request.kind == "permission" and request.likeness:
        accepts.append("remember")
    if request.origin == "hook" and "modeInAnswer" in providers.of(session).features:
        accepts.append("permissionMode")
    display = display_of(session, request, details)
    action = actions.of_request(session, request, display)
    return {
        "id": request.id,
        "sessionId": session.id,
        "kind": request.kind,
        "toolName": request.tool_name,
        "input": details,
        "asDialog": _is_dialog(request),
        "display": display,
        "terminalOnly": bool(session.definition) and details.get("options") == [],
        "accepts": accepts,
        "rulePatterns": rule_offers.offered(action) if action else [],
        "groupKey": actions.group_key(session, request, display),
        "agentId": request.agent_id,
        "summary": request.summary,
        "createdAt": request.created_at,
    }


def _is_dialog(request: OpenRequest) -> bool:
    return request.origin not in ("hook", "side")
