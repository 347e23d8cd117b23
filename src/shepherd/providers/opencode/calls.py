"""Describes OpenCode's tool calls, and the requests in which it asks the user."""

import re
from pathlib import Path

from shepherd.domain.responses import CallStatus, Json
from shepherd.providers.adapters.reports import Reply, Report

_READ_ONLY = (
    "read", "glob", "grep", "lsp", "webfetch", "websearch", "skill", "todowrite", "question",
)  # fmt: skip
_DENIED = re.compile(r"The user (rejected|dismissed|has specified a rule)")
_PATCHED_FILE = re.compile(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)\n")
_DIFF_HEADER = re.compile(r"\AIndex: .*\n=+\n--- .*\n\+\+\+ .*\n")


def started(part: Json, cwd: Path) -> Report:
    tool, given = part["tool"], dict(part["state"]["input"])
    if tool in ("edit", "write") and "filePath" in given:
        old, new = given.get("oldString", ""), given.get("newString", given.get("content", ""))
        given = {
            "changes": [_change(given["filePath"], _signed("-", old) + _signed("+", new), cwd)]
        }
    elif tool == "bash" and "workdir" in given:
        given["cwd"] = given.pop("workdir")
    elif tool == "apply_patch" and "patchText" in given:
        _, *pieces = _PATCHED_FILE.split(given["patchText"].rstrip().removesuffix("*** End Patch"))
        files = zip(pieces[::2], pieces[1::2], strict=True)
        given = {"changes": [_change(path, diff, cwd) for path, diff in files]}
    report = Report("tool-started", call_id=part["callID"], tool=tool, input=given)
    report.read_only = tool in _READ_ONLY
    return report


def ended(part: Json, cwd: Path) -> Report:
    report, state = started(part, cwd), part["state"]
    report.kind, report.status = "tool-ended", _status(state)
    report.duration_ms = max(state["time"]["end"] - state["time"]["start"], 0)
    report.output = state.get("error") or state.get("output") or ""
    if code := (state.get("metadata") or {}).get("exit"):
        report.output = f"Exit code {code}\n{report.output}"
    return report


def request(asked: Json, cwd: Path) -> Report:
    report = Report("request", call_id=(asked.get("tool") or {}).get("callID", ""))
    if "questions" in asked:
        report.tool, report.request = "question", "question"
        report.input = {"questions": [_question(each) for each in asked["questions"]]}
        return report
    report.tool, about = asked["permission"], asked["metadata"]
    if report.tool == "edit" and "files" in about:
        report.input = {"changes": [_patched(file, cwd) for file in about["files"]]}
    elif report.tool == "edit":
        report.input = {"changes": [_change(about["filepath"], about["diff"], cwd)]}
    elif report.tool == "bash":
        report.input = {"command": about["command"]}
    else:  # The patterns say what a yes grants, such as a folder outside the workspace.
        report.input = {"patterns": ", ".join(asked["patterns"]), **about}
    return report


def answer(asked: Json, reply: Reply) -> tuple[str, Json]:
    """Return the method and the parameters. `always` is never used, since it grants far more."""
    which = {"requestID": asked["id"]}
    if "questions" not in asked:
        if reply.allow:
            return "permission.reply", which | {"reply": "once"}
        return "permission.reply", which | {"reply": "reject", "message": reply.message}
    if not (reply.allow or reply.message):
        return "question.reject", which
    # A rejection has no place for a reason.
    given = reply.answers or [f"I will not answer: {reply.message}"] * len(asked["questions"])
    return "question.reply", which | {"answers": [[text] for text in given]}


def _status(state: Json) -> CallStatus:
    about = state.get("metadata") or {}
    if about.get("interrupted") or "User aborted the command" in state.get("output", "")[-200:]:
        return "interrupted"
    if _DENIED.match(state.get("error", "")):
        return "denied"
    return "error" if state["status"] == "error" or about.get("exit") else "ok"


def _question(asked: Json) -> Json:
    shown = {key: asked[key] for key in ("question", "header", "options")}
    return shown | {"multiSelect": bool(asked.get("multiple"))}


def _patched(file: Json, cwd: Path) -> Json:
    change = _change(file["filePath"], file["patch"], cwd)
    change["action"] = {"add": "create", "delete": "delete"}.get(file["type"], "edit")
    if moved := file.get("movePath"):
        change["movedTo"] = moved.removeprefix(f"{cwd}/")
    return change


def _change(path: str, diff: str, cwd: Path) -> Json:
    return {"path": path.removeprefix(f"{cwd}/"), "diff": _DIFF_HEADER.sub("", diff)}


def _signed(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())
