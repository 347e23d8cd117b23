"""The requests in which Codex's app server asks the user, and their results."""

from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.providers.adapters.reports import Reply, Report
from shepherd.providers.codex import items

_COMMAND = "item/commandExecution/requestApproval"
_EDIT = "item/fileChange/requestApproval"
_PERMISSIONS = "item/permissions/requestApproval"
_QUESTION = "item/tool/requestUserInput"
_ELICITATION = "mcpServer/elicitation/request"
# What a yes would grant besides the call itself.
_GRANTS = ("additionalPermissions", "networkApprovalContext", "grantRoot", "permissions")


def describe(method: str, params: Json, item: Json, cwd: Path) -> Report | None:
    """Return None for a request that the UI answers by itself. ``item`` is the call that asks."""
    report = Report("request", method, call_id=params.get("itemId") or "", original=params)
    if method == _COMMAND:
        report.tool, report.input = "shell", items.command_input(params, cwd)
    elif method == _EDIT:
        report.tool, report.input = "apply_patch", items.started(item, cwd).input if item else {}
    elif method == _PERMISSIONS:
        report.tool, report.input = "request_permissions", {}
    elif method == _QUESTION:
        report.tool, report.request = "request_user_input", "question"
        report.input = {"questions": [_question(asked) for asked in params["questions"]]}
    elif method == _ELICITATION:
        about = params.get("_meta") or {}
        report.tool = ".".join(filter(None, (params["serverName"], about.get("tool_name"))))
        report.input = {"description": params.get("message"), "arguments": about.get("tool_params")}
    else:
        return None
    report.input |= {key: params[key] for key in _GRANTS if params.get(key)}
    report.input |= {"description": params["reason"]} if params.get("reason") else {}
    return report


def result(request: Json, reply: Reply) -> Json:
    method, params = request["method"], request["params"]
    if method == _QUESTION:
        pairs = zip(params["questions"], reply.answers, strict=False)
        return {"answers": {asked["id"]: {"answers": [given]} for asked, given in pairs}}
    if method == _PERMISSIONS:
        return {"permissions": params["permissions"] if reply.allow else {}, "scope": "turn"}
    if method == _ELICITATION:
        return {"action": "accept", "content": {}} if reply.allow else {"action": "decline"}
    return {"decision": "accept" if reply.allow else "decline"}


def is_approval(response: Json) -> bool:
    return "accept" in str((response.get("result") or {}).get("decision"))


def _question(asked: Json) -> Json:
    shown = {key: asked[key] for key in ("question", "header")}
    return shown | {"options": asked.get("options") or [], "multiSelect": False}
