"""Translates the user's answer into a hook response, or into an option of Claude Code's dialog."""

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.errors import BadInput
from shepherd.domain.observations import Dialog
from shepherd.domain.questions import answers_to
from shepherd.domain.responses import Json
from shepherd.domain.state import OpenRequest


def plain_allow() -> Json:
    return _response({"behavior": "allow"})


def hook_response(request: OpenRequest, tool_input: Json, answer: Answer) -> Json:
    if answer.decision == "deny":
        return _response({"behavior": "deny", "message": answer.message or "The user said no."})
    decision: Json = {"behavior": "allow"}
    if request.kind == "question":
        decision["updatedInput"] = {**tool_input, "answers": answers_to(tool_input, answer)}
    elif answer.option is not None:
        raise BadInput("This request has no options. Answer it with `allow` or `deny`.")
    elif request.kind == "plan":
        decision["updatedInput"] = tool_input  # A bare allow is ignored for plans and questions.
    updates: list[Json] = []
    if answer.permission_mode:
        mode = "default" if answer.permission_mode == "manual" else answer.permission_mode
        updates.append({"type": "setMode", "mode": mode})
    command = tool_input.get("command")
    # Shepherd remembers answers itself, because Claude Code's rules ignore redirections and treat
    # `*` as a wildcard. An exact rule is added as well, because it applies while the server is
    # down.
    if answer.remember and request.tool_name == "Bash" and "*" not in str(command):
        rule = {"toolName": "Bash", "ruleContent": command}
        updates += [{"type": "addRules", "rules": [rule], "behavior": "allow"}] if command else []
    if updates:
        decision["updatedPermissions"] = [u | {"destination": "session"} for u in updates]
    return _response(decision)


def dialog_option(dialog: Dialog, answer: Answer) -> int | None:
    """Return the option that carries out the answer, or None for Esc."""
    if answer.option is not None:
        return option_index(dialog.options, answer.option)
    if answer.decision == "deny":
        return next((n for n, option in enumerate(dialog.options) if _is_no(option)), None)
    # Never choose an option that grants more than was asked, such as "Yes, and switch to auto
    # mode".
    for start in ("Yes, manually", "Yes", "Use this MCP server", "Continue"):
        for number, option in enumerate(dialog.options):
            if option.startswith(start) and not (option.startswith("Yes, and") or _is_no(option)):
                return number
    raise BadInput("This dialog has no plain yes. Name an `option`, or use `shepherd attach`.")


def _is_no(option: str) -> bool:
    return option.split(",")[0] == "No" or option.startswith("Continue without")


def _response(decision: Json) -> Json:
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
