"""`shepherd show`."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Annotated, TypedDict

import typer

from shepherd.cli import history, patches
from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.existing_work import source_of
from shepherd.cli.output import (
    age,
    is_unusual,
    label_of,
    provider_of,
    quoted,
    say,
    say_json,
    status_of,
)
from shepherd.cli.terminal_client import TerminalClient
from shepherd.cli.verifying import evidence_lines
from shepherd.client import ApiError, Client
from shepherd.domain import responses, shipping_responses
from shepherd.domain.errors import BadInput, NotFound, WrongState
from shepherd.domain.text import counted, one_line

app = typer.Typer()

_MAX_FILES = 50
_MAX_FAILURES = 5
_SPEAKERS = {"user": "You", "assistant": "Agent", "notice": "Notice"}


class _Files(TypedDict):
    files: list[patches.FileCount]
    note: str | None  # What to know about the list, or why there is none.


class _Landing(TypedDict):
    landing: shipping_responses.Landing
    changes: _Files | None  # Set if it has landed.


class _Report(TypedDict):
    session: responses.Session | None
    task: responses.WholeTask | None
    prompts: list[str]
    finalAnswer: str | None
    answersLastPrompt: bool
    error: str | None  # What ended the last turn, if that failed.
    failedCalls: list[history.FailedCall]
    changes: _Files | None  # What has not landed.
    landings: list[_Landing]


@app.command()
def show(
    target: Annotated[
        str,
        typer.Argument(
            metavar="SESSION|TASK", help="A session's name or label, or the start of an id."
        ),
    ],
    conversation: bool = typer.Option(
        False, "--conversation", "-c", help="Print the whole conversation instead."
    ),
    as_json: AsJson = False,
) -> None:
    """Show what a session or task was asked, and what its agent said, changed and landed."""
    client = connect()
    session, task = _find(client, target)
    if not conversation:
        report = _report(client, session, task)
        say_json(report) if as_json else say("\n\n".join(_sections(report)))
    elif session is None:
        raise WrongState("That task has no session, so no conversation. See `shepherd backlog`.")
    else:
        whole = history.conversation(client, session["id"])
        say_json(whole) if as_json else _say_conversation(whole, quoted(session["name"]))


def _find(
    client: Client, target: str
) -> tuple[responses.Session | None, responses.WholeTask | None]:
    try:
        session = client.find(target)
    except NotFound:
        fitting = [task for task in client.tasks() if target and task["id"].startswith(target)]
        if not fitting:
            raise
        if len(fitting) > 1:
            raise BadInput(
                f"`{target}` starts the ids of {len(fitting)} tasks. Give more of it."
            ) from None
        task = client.task(fitting[0]["id"])
        its_own = (s for s in client.sessions(archived=True) if s["id"] == task["sessionId"])
        return next(its_own, None), task
    has_task = any(task["id"] == session["taskId"] for task in client.tasks())
    return session, client.task(str(session["taskId"])) if has_task else None


def _report(
    client: TerminalClient, session: responses.Session | None, task: responses.WholeTask | None
) -> _Report:
    turns, failures = history.turns_and_failures(client, session["id"]) if session else ([], [])
    prompts = [turn["text"] for turn in turns if turn["kind"] == "prompt"]
    answers = [turn["text"] for turn in turns if turn["kind"] == "answer"]
    # The agent may not have had its prompt yet, or the start of its timeline may have expired.
    first = (session["prompt"] if session else task["prompt"] if task else "").strip()
    if first and not (prompts and first in prompts[0]):
        prompts.insert(0, first)
    return {
        "session": session,
        "task": task,
        "prompts": prompts,
        "finalAnswer": answers[-1] if answers else task["finalAnswer"] if task else None,
        "answersLastPrompt": not turns or turns[-1]["kind"] == "answer",
        "error": turns[-1]["text"] if turns and turns[-1]["kind"] == "error" else None,
        "failedCalls": failures,
        "changes": _changes(client, session) if session and not session["external"] else None,
        "landings": _landings(client, session) if session else [],
    }


def _changes(client: Client, session: responses.Session) -> _Files:
    try:
        diff = client.diff(session["id"])
    except ApiError as error:  # The rest is still of use, for example when the repo is gone.
        return {"files": [], "note": f"The changes cannot be read. {error}"}
    files: list[patches.FileCount] = [
        {
            "path": f"{file['oldPath']} => {file['path']}" if file["oldPath"] else file["path"],
            "additions": file["additions"],
            "deletions": file["deletions"],
            "binary": file["binary"],
        }
        for file in diff["files"]
    ]
    return {"files": files, "note": diff["note"]}


def _landings(client: TerminalClient, session: responses.Session) -> list[_Landing]:
    """Return each landing that went through, and the last one whatever became of it."""
    own = [landing for landing in client.landings() if landing["sessionId"] == session["id"]]
    found: list[_Landing] = []
    for landing in own:
        if landing["state"] == "landed":
            try:
                files, note = patches.landed_files(client, landing["id"]), None
            except ApiError as error:
                files, note = [], f"Its files cannot be listed. {error}"
            found.append({"landing": landing, "changes": {"files": files, "note": note}})
        elif landing["state"] == "undone" or landing is own[-1]:
            found.append({"landing": landing, "changes": None})
    return found


def _sections(report: _Report) -> Iterator[str]:
    session = report["session"]
    yield "\n".join(_heading(session, report["task"]))
    for number, prompt in enumerate(report["prompts"]):
        yield _section("Then asked" if number else "Asked", [prompt])
    if answer := report["finalAnswer"]:
        yield _section("Said" if report["answersLastPrompt"] else "Said earlier", [answer])
    if error := report["error"]:
        yield _section("Stopped by an error", [error])
    if failures := report["failedCalls"]:
        shown = failures[-_MAX_FAILURES:]
        which = f" (the last {len(shown)} of {len(failures)})" if shown != failures else ""
        lines = (f"{one_line(f['summary'], 80)}\n  {_outcome(f)}" for f in shown)
        yield _section(f"Failed calls{which}", lines)
    has_landed = any(each["changes"] for each in report["landings"])
    if changes := report["changes"]:
        title = "Changed since it landed" if has_landed else "Changed"
        yield _section(title, list(_file_lines(changes)) or ["Nothing."])
    if session and (evidence := evidence_lines(session)):
        yield _section("Evidence", evidence)
    for each in report["landings"]:
        yield _landing_section(each)
    if session and (pull := session["pullRequest"]):
        about = f"#{pull['number']} {one_line(pull['title'])} ({pull['state']})"
        yield _section("Pull request", [about, pull["url"]])


def _heading(session: responses.Session | None, task: responses.WholeTask | None) -> Iterator[str]:
    if task:
        yield f"Task {task['id'][:8]}: {one_line(task['title'])}"
        yield f"  State: {task['state']}. {task['note'] or ''}".rstrip()
        if schedule_id := task.get("scheduleId"):  # An older server does not send it.
            yield f"  Schedule: {schedule_id[:8]}"
        if lead_id := task.get("leadId"):
            yield f"  Added by the lead: {lead_id[:8]}"
        if session is None and is_unusual(task):
            yield f"  Agent: {provider_of(task)}"
    if session is None:
        return
    yield f"{session['name']} ({label_of(session)}, id {session['id'][:8]})"
    status = f"{status_of(session)} for {age(session['statusSince'])}"
    yield f"  Status: {status}. {session['statusNote'] or ''}".rstrip()
    if session.get("asleep"):
        yield "  It is asleep. A message or `shepherd attach` wakes it."
    if count := session.get("openTasks"):
        yield f"  It waits for {counted(count, 'task')}. See `shepherd backlog`."
    if count := session["openRequests"]:
        how = f"`shepherd answer {quoted(session['name'])}`"
        yield f"  Needs you: {counted(count, 'open request')}. Run {how}."
    if is_unusual(session):
        yield f"  Agent: {provider_of(session)}"
    if session["repoPath"]:
        yield f"  Repo: {session['repoPath']}"
    if session["branch"]:
        yield f"  Branch: {session['branch']}, from {source_of(session)}"
        yield f"  Profile: {session['sandboxProfile']}"
    if note := session.get("warmNote"):  # A server of an earlier release sends none.
        yield f"  Workspace: {one_line(note)}"
    if session["costUsd"] is not None:
        yield f"  Estimated cost: ${session['costUsd']:,.2f}"


def _landing_section(each: _Landing) -> str:
    landing = each["landing"]
    base, notes = landing["baseBranch"], [landing["note"]] if landing["note"] else []
    if each["changes"] is None:
        return _section(f"Landing on {base}: {landing['state']}", notes)
    title = f"Landed on {base} as {(landing['commit'] or '')[:12]}"
    return _section(title, [*_file_lines(each["changes"]), *notes])


def _file_lines(changes: _Files) -> Iterator[str]:
    for file in changes["files"][:_MAX_FILES]:
        yield f"{file['path']} ({patches.size_of(file)})".replace("\n", "\\n")
    if (more := len(changes["files"]) - _MAX_FILES) > 0:
        yield f"and {counted(more, 'more file')}"
    if changes["note"]:
        yield changes["note"]


def _outcome(call: history.FailedCall | responses.CallOutcome) -> str:
    word = "failed" if call["status"] == "error" else call["status"]
    return f"[{word}] {one_line(call.get('error', ''), 300)}".rstrip()


def _section(title: str, texts: Iterable[str]) -> str:
    """Indent every line, so that an agent's text cannot pass for one of the titles."""
    return "\n".join([title, *(textwrap.indent(text.strip("\n"), "  ") for text in texts)])


def _say_conversation(whole: responses.Conversation, name: str) -> None:
    if not whole["items"]:
        say(f"Its transcript is empty or gone. `shepherd log {name}` prints its timeline.")
    for item in whole["items"]:
        if item["role"] == "tool":
            outcome = whole["outcomes"].get(item.get("toolUseId", ""))
            ending = f" {_outcome(outcome)}" if outcome and outcome["status"] != "ok" else ""
            say(f"> {one_line(item['text'])}{ending}\n")
        else:
            cut = ["[The rest is too long to show.]"] if item.get("truncated") else []
            say(_section(_SPEAKERS[item["role"]], [item["text"], *cut]) + "\n")
