"""`shepherd backlog`."""

from collections.abc import Callable
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli import existing_work, shell_environment
from shepherd.cli.arguments import AsJson, FromFile, Repo, Words, given_text, id_starting_with
from shepherd.cli.connection import connect
from shepherd.cli.output import is_unusual, provider_of, say, say_json, say_table
from shepherd.cli.session_flags import SessionFlags, with_session_flags
from shepherd.client import Client
from shepherd.client.connection import camel_case
from shepherd.domain import checklist, responses
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.text import listing

app = typer.Typer(name="backlog")

TaskId = Annotated[str, typer.Argument(metavar="TASK", help="The start of a task's id.")]
TaskIds = Annotated[
    list[str], typer.Argument(metavar="TASK...", help="The start of each task's id.")
]
MaybeTaskId = Annotated[
    str | None, typer.Argument(metavar="[TASK]", help="Default: the whole backlog.")
]
After = Annotated[list[str] | None, typer.Option(help="A task to wait for and start from.")]
Priority = Annotated[int | None, typer.Option(help="Higher starts first. Default: 0.")]

_ORDER = {"failed": 0, "running": 1, "waiting": 2, "held": 2, "done": 3, "cancelled": 3}


@app.callback(invoke_without_command=True)
def backlog(context: typer.Context, as_json: AsJson = False) -> None:
    """Queue tasks, which start a few at a time in dependency order."""
    if context.invoked_subcommand is None:
        ls(as_json)


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the tasks, and why any is held or has failed."""
    client = connect()
    tasks, status = client.tasks(), client.backlog_status()
    if as_json:
        say_json(tasks)
        return
    _say_tasks(sorted(tasks, key=lambda task: _ORDER[task["state"]]))
    halt = "The backlog is paused." if status["paused"] else status["hold"] or ""
    say(f"\n{status['running']} of {status['maxAgents']} slots are in use. {halt}".rstrip())


@app.command()
@with_session_flags
def add(
    prompt: Words = None,
    file: FromFile = None,
    after: After = None,
    priority: Priority = None,
    in_order: bool = typer.Option(False, "--in-order", help="Each item waits for the last."),
    one: bool = typer.Option(False, "--one", help="Make one task, even of a list."),
    repo: Repo = Path(),
    *,
    flags: SessionFlags,
    continues: existing_work.Continue = False,
    as_json: AsJson = False,
) -> None:
    """Add a task, or one for each unticked item of a Markdown checklist."""
    text, client = given_text(prompt, file), connect()
    env = shell_environment.for_start(client, repo)
    if continues:
        flags = existing_work.with_conversation(client, repo, env, flags, as_json=as_json)
    fields = {camel_case(name): value for name, value in flags._asdict().items()}
    fields |= {"after": _ids(client, after or []), "priority": priority, "env": env}
    added: responses.AddedTasks
    if one:
        added = {"tasks": [client.add_task(repo, text, **fields)], "skipped": []}
    else:
        added = client.add_checklist(repo, text, inOrder=in_order, **fields)
    if as_json:
        say_json(added["tasks"])
        return
    _say_tasks(added["tasks"])
    if started := added["tasks"][0].get("startedFrom"):  # An older server does not send it.
        for note in started["notes"]:
            say(note)
    _say_order(client, added["tasks"])
    for line in added["skipped"]:
        say(f"Left out, since it is no item of the list: {line}")
    if not one and (why := checklist.why_one_task(text)):
        say(why)


@app.command()
def change(
    task: TaskId,
    after: After = None,
    no_after: bool = typer.Option(False, "--no-after", help="Wait for nothing."),
    priority: Priority = None,
    before: str | None = typer.Option(None, help="Move it in front of this task."),
    prompt: str | None = typer.Option(None, help="A new prompt."),
) -> None:
    """Reorder a task that has not started, or change its prompt or what it waits for."""
    client = connect()
    changed = client.change_task(
        _ids(client, [task])[0],
        after=[] if no_after else after and _ids(client, after),
        priority=priority,
        before=before and _ids(client, [before])[0],
        prompt=prompt,
    )
    _say_tasks([changed])


@app.command()
def pause(task: MaybeTaskId = None) -> None:
    """Start nothing new, or hold one task. Running agents go on."""
    _set_paused(task, paused=True)


@app.command()
def resume(task: MaybeTaskId = None) -> None:
    """End a pause."""
    _set_paused(task, paused=False)


@app.command()
def cancel(task: TaskIds) -> None:
    """Cancel tasks. If one runs, its session is archived."""
    client = connect()
    ids = _ids(client, task)
    running = {each["id"] for each in client.tasks() if each["state"] == "running"}
    # Running tasks go last, or the slot that one frees would start another of these.
    _apply_to_each(client.cancel_task, sorted(ids, key=running.__contains__))


@app.command()
def retry(task: TaskIds) -> None:
    """Queue done, failed or cancelled tasks again, each for a new session."""
    client = connect()
    ids = _ids(client, task)
    after = {each["id"]: each["after"] for each in client.tasks()}
    # Dependencies go first, or a task would start from the work that they are about to redo.
    ordered = TopologicalSorter(after).static_order()
    _apply_to_each(client.retry_task, [task_id for task_id in ordered if task_id in ids])


def _apply_to_each(action: Callable[[str], responses.Task], ids: list[str]) -> None:
    """Go on past a task that is refused, and then fail with each refusal."""
    changed, refusals = [], []
    for task_id in dict.fromkeys(ids):
        try:
            changed.append(action(task_id))
        except ShepherdError as error:
            refusals.append(f"{task_id[:8]}: {error}")
    if changed:
        _say_tasks(changed)
    if refusals:
        raise WrongState("\n".join(refusals))


def _set_paused(task: str | None, *, paused: bool) -> None:
    client = connect()
    if task is None:
        client.pause_backlog(paused=paused)
        say(f"The backlog is {'paused' if paused else 'going on'}.")
    else:
        _say_tasks([client.change_task(_ids(client, [task])[0], paused=paused)])


def _ids(client: Client, starts: list[str]) -> list[str]:
    known = [task["id"] for task in client.tasks()] if starts else []
    parts = (part for each in starts for part in each.split(","))
    return [id_starting_with(start, known, "task", "backlog") for start in parts]


def _say_order(client: Client, added: list[responses.Task]) -> None:
    waiting = [task for task in added if task["after"]]
    titles = {task["id"]: f'"{task["title"]}"' for task in client.tasks()} if waiting else {}
    for task in waiting:
        earlier = listing([titles.get(other, other[:8]) for other in task["after"]])
        say(f"{titles[task['id']]} starts after {earlier}.")
    if len(added) > 1 and not waiting:
        say("None of them waits for another, so they may run at the same time.")


def _say_tasks(tasks: list[responses.Task]) -> None:
    is_mixed = any(map(is_unusual, tasks))
    rows = [
        (
            (task["id"][:8], "dim"),
            task["state"],
            *([provider_of(task)] if is_mixed else []),
            str(task["priority"]),
            " ".join(other[:8] for other in task["after"]),
            ((task["sessionId"] or "")[:8], "dim"),
            task["title"] + (f" [{task['note']}]" if task["note"] else ""),
        )
        for task in tasks
    ]
    headers = ("ID", "STATE", *(["AGENT"] if is_mixed else []), "PRIORITY", "AFTER", "SESSION")
    say_table((*headers, "TASK"), rows)
