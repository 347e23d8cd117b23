"""`shepherd schedule`."""

from datetime import datetime
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any

import typer

from shepherd.cli import shell_environment
from shepherd.cli.arguments import AsJson, FromFile, Repo, Words, given_text
from shepherd.cli.connection import connect
from shepherd.cli.output import Row, age, say, say_json, say_table
from shepherd.cli.session_flags import SessionFlags, with_session_flags
from shepherd.client import Client
from shepherd.client.connection import camel_case
from shepherd.domain.errors import BadInput, NotFound
from shepherd.domain.schedule_responses import Schedule
from shepherd.domain.text import counted, one_line
from shepherd.system import time_zone as zones

app = typer.Typer(name="schedule")

ScheduleName = Annotated[
    str, typer.Argument(metavar="SCHEDULE", help="A schedule's name, or the start of its id.")
]
Priority = Annotated[int | None, typer.Option(help="That of its tasks. Default: 0.")]

_CRON_HELP = "Minute, hour, day, month and weekday, as in '30 6 * * mon-fri'."
_with_task_flags = partial(
    with_session_flags, without=("with_changes", "from_branch", "from_pr", "conversation_id")
)


@app.callback(invoke_without_command=True)
def schedule(context: typer.Context, as_json: AsJson = False) -> None:
    """Add a task to the backlog at set times."""
    if context.invoked_subcommand is None:
        ls(as_json)


@app.command()
def ls(as_json: AsJson = False) -> None:
    """List the schedules, with the next run of each and how its last one went."""
    client = connect()
    listed = client.schedules()
    if as_json:
        say_json(listed)
    elif listed:
        _show(client, listed)
    else:
        say("There are no schedules. See `shepherd schedule add --help`.")


@app.command()
@_with_task_flags
def add(
    prompt: Words = None,
    cron: str = typer.Option(..., metavar="EXPRESSION", help=_CRON_HELP),
    time_zone: str | None = typer.Option(None, metavar="ZONE", help="Default: this machine's."),
    file: FromFile = None,
    priority: Priority = None,
    repo: Repo = Path(),
    *,
    flags: SessionFlags,
    as_json: AsJson = False,
) -> None:
    """Add a schedule. Each of its runs is a backlog task with this prompt."""
    if not (zone := time_zone or zones.local_name()):
        raise BadInput("This machine does not name its time zone. Give --time-zone Europe/Berlin.")
    text, client = given_text(prompt, file), connect()
    fields = _given(flags, priority=priority, env=shell_environment.for_start(client, repo))
    _show_one(client, client.add_schedule(repo, text, cron, timeZone=zone, **fields), as_json)


@app.command()
@_with_task_flags
def change(
    schedule: ScheduleName,
    cron: str | None = typer.Option(None, metavar="EXPRESSION", help=_CRON_HELP),
    time_zone: str | None = typer.Option(None, metavar="ZONE", help="As in Europe/Berlin."),
    prompt: str | None = typer.Option(None, help="A new prompt."),
    file: FromFile = None,
    priority: Priority = None,
    unset: list[str] | None = typer.Option(
        None, metavar="OPTION", help="Reset an option that `schedule show` lists."
    ),
    renew_env: bool = typer.Option(False, "--renew-env", help="Use this shell's variables."),
    *,
    flags: SessionFlags,
    as_json: AsJson = False,
) -> None:
    """Change a schedule. What you leave out stays as it is."""
    client = connect()
    found = _find(client, schedule)
    text = given_text([prompt] if prompt else None, file) if file else prompt
    env = shell_environment.for_start(client, Path(found["repoPath"])) if renew_env else None
    fields = _given(flags, cron=cron, time_zone=time_zone, prompt=text, priority=priority, env=env)
    for option in unset or ():
        if option not in found["options"]:
            raise BadInput(f"It has no option `{option}`. See `shepherd schedule show`.")
        fields[option] = 0 if option == "priority" else None
    if not fields:
        raise BadInput("There is nothing to change. See `shepherd schedule change --help`.")
    _show_one(client, client.change_schedule(found["id"], **fields), as_json)


@app.command()
def show(schedule: ScheduleName, as_json: AsJson = False) -> None:
    """Show a schedule with its prompt and options."""
    client = connect()
    _show_one(client, found := _find(client, schedule), as_json)
    if not as_json:
        options = {"repoPath": found["repoPath"], "baseBranch": found["baseBranch"]}
        lines = (f"{name}: {value}" for name, value in (options | found["options"]).items())
        say("\n".join(["", *lines, "", found["prompt"]]))


@app.command()
def pause(schedule: ScheduleName) -> None:
    """Add no more tasks until it is resumed."""
    client = connect()
    _show(client, [client.change_schedule(_find(client, schedule)["id"], paused=True)])


@app.command()
def resume(schedule: ScheduleName) -> None:
    """End a pause. The runs that it left out are not caught up."""
    client = connect()
    _show(client, [client.change_schedule(_find(client, schedule)["id"], paused=False)])


@app.command()
def run(schedule: ScheduleName, as_json: AsJson = False) -> None:
    """Add a schedule's task now, besides its usual runs."""
    client = connect()
    task = client.run_schedule(_find(client, schedule)["id"])
    if as_json:
        say_json(task)
    else:
        say(f"Added the task {task['id'][:8]} to the backlog.")
        _say_hold(client)


@app.command()
def delete(schedule: ScheduleName) -> None:
    """Delete a schedule. The tasks that it has added stay."""
    client = connect()
    found = _find(client, schedule)
    client.delete_schedule(found["id"])
    say(f'Deleted the schedule "{found["title"]}".')


def _given(flags: SessionFlags, **more: object) -> dict[str, Any]:
    """`--auto-land` and `--auto-pr` have no negative, so for them false means left out."""
    fields = flags._asdict() | more
    fields |= {"auto_land": flags.auto_land or None, "auto_pr": flags.auto_pr or None}
    return {camel_case(name): value for name, value in fields.items() if value is not None}


def _find(client: Client, wanted: str) -> Schedule:
    listed = client.schedules()
    fitting = [each for each in listed if each["title"] == wanted]
    fitting = fitting or [each for each in listed if wanted and each["id"].startswith(wanted)]
    if len(fitting) != 1:
        raise NotFound(f"`{wanted}` names {len(fitting)} schedules. See `shepherd schedule`.")
    return fitting[0]


def _show_one(client: Client, one: Schedule, as_json: bool) -> None:
    if as_json:
        say_json(one)
    else:
        _show(client, [one])
        say(f"{one['when']}, in the time zone {one['timeZone']}.")


def _show(client: Client, listed: list[Schedule]) -> None:
    say_table(("ID", "REPO", "CRON", "NEXT RUN", "LAST RUN", "TASK"), [*map(_row, listed)])
    for each in listed:
        if (last := each["lastRun"]) and last["note"]:
            say(f"{each['id'][:8]}: {last['note']}")
        if count := each["skippedRuns"]:
            skipped = counted(count, "run")
            say(f"{each['id'][:8]}: It skipped {skipped}, because its last task had not ended.")
    _say_hold(client)


def _say_hold(client: Client) -> None:
    status = client.backlog_status()
    if why := "The backlog is paused." if status["paused"] else status["hold"]:
        say(f"Tasks have to wait. {why}")


def _row(one: Schedule) -> Row:
    at, last = one["nextRunAt"], one["lastRun"]
    return (
        (one["id"][:8], "dim"),
        one_line(PurePath(one["repoPath"]).name, 24),
        one["cron"],
        f"{datetime.fromtimestamp(at / 1000).astimezone():%Y-%m-%d %H:%M %Z}" if at else "paused",
        f"{last['outcome']}, {age(last['at'])} ago" if last else "-",
        one["title"],
    )
