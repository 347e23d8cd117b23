"""Commands that list a session's checkpoints, and rewind or fork it."""

from typing import Annotated

import typer

from shepherd.cli import shell_environment
from shepherd.cli.arguments import AsJson, FromFile, SessionName, Words, given_text
from shepherd.cli.connection import connect_to_session
from shepherd.cli.output import Row, age, quoted, say, say_json, say_table
from shepherd.domain.checkpoint_responses import Checkpoint, RewindPart
from shepherd.domain.errors import BadInput
from shepherd.domain.text import counted, one_line

app = typer.Typer()

_WHICH = "A turn's number, or an id from `shepherd checkpoints`."
_PARTS: dict[str | None, RewindPart | None] = {
    None: None,
    "files": "files",
    "conversation": "conversation",
}


@app.command()
def checkpoints(session: SessionName, as_json: AsJson = False) -> None:
    """List a session's turns, to which you can rewind it or from which you can fork it."""
    client, found = connect_to_session(session)
    listed = client.checkpoints(found["id"])
    if as_json:
        say_json(listed)
        return
    say_table(("ID", "TURN", "AGE", "CHANGES", "PROMPT"), list(map(_row, listed)))
    for checkpoint in (each for each in listed if each["missing"]):
        say(f"{checkpoint['id']} has no files. {checkpoint['missing']}")


@app.command()
def rewind(
    session: SessionName,
    checkpoint: Annotated[str, typer.Argument(help=_WHICH)],
    only: str | None = typer.Option(None, help="Only the `files`, or only the `conversation`."),
    as_json: AsJson = False,
) -> None:
    """Bring back the files and the conversation of a turn. Later turns are kept."""
    if only not in _PARTS:
        raise BadInput(f"`--only` takes `files` or `conversation`, not `{one_line(str(only))}`.")
    client, found = connect_to_session(session)
    shell_environment.renew(client, found)
    earlier = client.checkpoints(found["id"])
    rewound = client.rewind(found["id"], checkpoint, only=_PARTS[only])
    if as_json:
        say_json(rewound)
        return
    listed = client.checkpoints(found["id"])
    known, now, name = {each["id"] for each in earlier}, _current(listed), quoted(rewound["name"])
    # The rewind has added a checkpoint if the files had changed since the last turn.
    before = next((each for each in listed if each["id"] not in known), _current(earlier))
    say(f"{rewound['name']} is at {now['id']}, turn {now['turn']}.")
    for note in rewound["notes"]:
        say(note)
    if before["id"] != now["id"] and before["snapshot"]:
        say(f"`shepherd rewind {name} {before['id']}` undoes this.")
    if rewound["nextPrompt"]:
        say(f"The next prompt was this. Change it, and pass it to `shepherd send {name}`:\n")
        say(rewound["nextPrompt"])


@app.command()
def fork(
    session: SessionName,
    prompt: Words = None,
    file: FromFile = None,
    *,
    at: str | None = typer.Option(
        None, "--checkpoint", metavar="CHECKPOINT", help=f"{_WHICH} Default: now."
    ),
    name: str | None = typer.Option(None, help="The new session's name."),
    agent: str | None = typer.Option(None, help="Another agent CLI, such as codex."),
    model: str | None = typer.Option(None, help="Another model."),
    as_json: AsJson = False,
) -> None:
    """Start a new session with a copy of this one's files and conversation."""
    text = given_text(prompt, file)
    client, found = connect_to_session(session)
    forked = client.fork(found["id"], at, prompt=text, name=name, agent_provider=agent, model=model)
    if as_json:
        say_json(forked)
        return
    origin, started = forked["forkedFrom"], forked["startedFrom"]
    when = f"at turn {origin['turn']}" if origin and at else "as it is now"
    say(f"Started {forked['name']} on {forked['branch']}, from {found['name']} {when}.")
    for note in filter(None, [*(started["notes"] if started else []), forked["statusNote"]]):
        say(note)
    if forked["status"] == "blocked":
        say("It waits for your answer. See `shepherd answer`.")
    else:
        say(f"Follow it with `shepherd ls --watch` or `shepherd attach {quoted(forked['name'])}`.")


def _current(listed: list[Checkpoint]) -> Checkpoint:
    return next(checkpoint for checkpoint in listed if checkpoint["isCurrent"])


def _row(checkpoint: Checkpoint) -> Row:
    changes, changed = checkpoint["changes"], "missing" if checkpoint["missing"] else ""
    if changes:
        lines = f" +{changes['additions']} -{changes['deletions']}" if changes["files"] else ""
        changed = counted(changes["files"], "file") + lines
    is_on_line = checkpoint["onCurrentLine"]
    place = " (current)" if checkpoint["isCurrent"] else "" if is_on_line else " (rewound)"
    about = {"start": "The start", "edits": "Edits from before a rewind"}
    what = about.get(checkpoint["kind"]) or one_line(checkpoint["prompt"])
    cells = (checkpoint["id"], f"{checkpoint['turn']}{place}", age(checkpoint["createdAt"]))
    return [(cell, "" if is_on_line else "dim") for cell in (*cells, changed, what)]
