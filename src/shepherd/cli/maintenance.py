"""Commands that clean up, back up and restore the state folder."""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from shepherd.cli import background, type_ahead
from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.branch_responses import SessionBranch
from shepherd.domain.errors import BadInput, ShepherdError, WrongState
from shepherd.home import Home
from shepherd.system.files import take_lock

app = typer.Typer()

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it without asking.")]


@app.command()
def gc(
    discard: list[str] | None = typer.Option(
        None,
        metavar="SESSION|PATH",
        help="Remove this archived session or orphan, even with work that has not landed.",
    ),
    branches: bool = typer.Option(
        False, "--branches", help="Instead, delete archived sessions' branches that hold no work."
    ),
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show what takes space, and remove what is past its time. Work that has not landed stays."""
    if discard and branches:
        raise BadInput("--discard never deletes a branch. Give it or --branches, but not both.")
    client = connect()
    if branches:
        _delete_branches(client, yes=yes, as_json=as_json)
        return
    if discard:
        _discard(client, discard, yes=yes, as_json=as_json)
        return
    plan = client.cleanup_preview()
    paths = [item["path"] for item in plan["remove"]]
    if as_json:
        say_json({**plan, "removed": client.clean_up(paths, history=True) if yes else []})
        return
    _say_plan(plan)
    due = paths or plan["oldEvents"] or plan["unusedDatabaseBytes"]
    if yes or (due and _confirm("Remove that?")):
        removed = client.clean_up(paths, history=True)
        outcome = f"Removed {len(removed)}." if paths else "Trimmed the history."
    else:
        outcome = "Nothing was removed. `shepherd gc --yes` removes it."
    say(outcome if due else "Nothing to remove.")


@app.command()
def backup(
    file: Path = typer.Argument(Path(), help="A new file, or a folder to put a dated one in."),
) -> None:
    """Write the database, the settings and each session's work to one file. Agents keep working."""
    from shepherd.maintenance import backups

    home = _local_home()
    if not home.database.exists():
        raise BadInput(f"{home.path} has no database to back up. Check SHEPHERD_HOME.")
    target = file.expanduser().absolute()
    if target.is_dir():
        target /= time.strftime("shepherd-%Y-%m-%d-%H%M%S.tar.gz")
    if target.exists():
        raise BadInput(f"{target} is there already. Choose another name, or remove it first.")
    notes = _take_snapshots(home) + asyncio.run(backups.make(home, target))
    for note in notes:
        say(note)
    say(f"Wrote {target} ({_size(target.stat().st_size)}). `shepherd recover` goes back to it.")


@app.command()
def recover(file: Annotated[Path, typer.Argument(help="A backup.")], yes: Yes = False) -> None:
    """Go back to a backup. Agents keep working, and the database that it replaces is kept."""
    from shepherd.maintenance import backups, restore_backup

    home = _local_home()
    background.refuse_in_agent(home)
    home.create()
    with backups.unpacked(file.expanduser().absolute(), home) as (manifest, folder):
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(manifest.made_at / 1000))
        if not (yes or _confirm(f"Go back to {when}?")):
            raise WrongState(f"Nothing was changed. With --yes it goes back to {when}.")
        launch = background.current_launch(home)
        background.stop_server(home)
        lock = take_lock(home.lock_file)
        if lock is None:
            raise WrongState("Something has started the server again. End that, and try again.")
        try:
            home.address_file.unlink(missing_ok=True)
            notes = asyncio.run(restore_backup.recover(home, manifest, folder))
        except OSError as error:
            raise WrongState(f"Could not go back: {error}. Fix that, and try again.") from None
        finally:
            os.close(lock)
    say("\n".join([f"Went back to {when}.", *notes]))
    if launch:
        background.start_server(home, launch)


def _discard(client: Client, names: list[str], *, yes: bool, as_json: bool) -> None:
    chosen = [name if name.startswith("/") else client.find(name)["id"] for name in names]
    question = f"Remove {', '.join(names)} for good, with any work that has not landed?"
    if not (yes or _confirm(question)):
        raise WrongState("Nothing was removed. With --yes it goes for good, landed or not.")
    removed = client.clean_up([], discard=chosen)
    if as_json:
        say_json({"removed": removed})
    else:
        say(f"Removed {len(removed)}. No branch was deleted.")


def _delete_branches(client: Client, *, yes: bool, as_json: bool) -> None:
    plan = client.branch_cleanup_preview()
    chosen = [item["sessionId"] for item in plan["remove"]]
    if as_json:
        say_json({**plan, "removed": client.delete_branches(chosen)["remove"] if yes else []})
        return
    _say_branches("keep", plan["keep"])
    _say_branches("delete", plan["remove"])
    if not chosen:
        say("No branch to delete.")
    elif yes or _confirm("Delete those branches?"):
        done = client.delete_branches(chosen)
        _say_branches("keep", done["keep"])
        say(f"Deleted {len(done['remove'])} of {len(chosen)}. No remote branch was touched.")
    else:
        say("Nothing was deleted. `shepherd gc --branches --yes` deletes them.")


def _say_branches(verb: str, items: list[SessionBranch]) -> None:
    for item in items:
        where = f"{item['branch']} ({item['commit'][:12]}) in {item['repoPath']}"
        say(f"{verb:<6}  {where}\n{'':8}{item['reason']}")


def _say_plan(plan: responses.Cleanup) -> None:
    say(", ".join(f"{name} {_size(size)}" for name, size in plan["sizes"].items()))
    for verb, items in (("keep", plan["keep"]), ("remove", plan["remove"])):
        for item in items:
            say(f"{verb:<6}  {_size(item['bytes']):>8}  {item['path']}\n{'':18}{item['reason']}")
    if count := plan["oldEvents"]:
        say(f"remove  {count:>8,}  old events")
    if size := plan["unusedDatabaseBytes"]:
        say(f"remove  {_size(size):>8}  of unused space in the database")
    if plan["keep"]:
        say("`shepherd gc --discard` removes a kept session or an orphan, by its name or path.")


def _take_snapshots(home: Home) -> list[str]:
    if home.address() is None:
        return ["No server runs, so each session's work is as of its last snapshot."]
    client, notes = connect(), []
    for session in client.sessions():
        try:
            if not session["external"]:
                client.snapshot(session["id"])
        except ShepherdError as error:
            notes.append(f"The work of {session['name']} is as of its last snapshot. {error}")
    return notes


def _local_home() -> Home:
    client = Client()
    if not client.is_local:
        raise BadInput("SHEPHERD_URL names another server. Run this on its machine, or unset it.")
    return client.home


def _confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        return False
    type_ahead.discard()
    return typer.confirm(question)


def _size(count: float) -> str:
    for unit in ("kB", "MB", "GB"):
        count /= 1000
        if count < 1000 or unit == "GB":
            break
    return f"{count:.0f} {unit}" if count >= 10 or unit == "kB" else f"{count:.1f} {unit}"
