"""`shepherd doctor --live`: runs the user's own Claude Code in their repo, with a scripted model.

It has its own server and state folder, so the user's sessions and notifications never see it.
"""

import asyncio
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from shepherd.client import Client
from shepherd.demo.scripted_model import script
from shepherd.demo.stage import DUMMY_KEY, Stage
from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.responses import CheckResult, Session
from shepherd.git import git
from shepherd.home import Home
from shepherd.hosts import checks
from shepherd.providers import environment, features
from shepherd.providers import registry as providers
from shepherd.providers.programs import Installed, ProgramFinder

_TIMEOUT_S = 60
_ANSWER = "This answer came from Shepherd's scripted model."
# The repo's own commands and profile are not what is being tried.
_PLAIN_SESSION = {"setup": "", "sandboxProfile": "trusted", "buildQueueEnabled": False}


def check_live(home: Home, folder: Path) -> Iterator[CheckResult]:
    """Yield each result as soon as it is known. A failed step ends the check."""
    env = environment.for_agent(os.environ, home.setting("token"))
    step, provider = "login", providers.default()
    try:
        claude = asyncio.run(
            ProgramFinder(provider.program, home.setting(provider.name), env).find()
        )
        login = partial(features.hooks_of(provider).check_login, claude, env)
        yield asyncio.run(checks.result_of(step, login))
        step = "workspace"
        repo = asyncio.run(git.repo_root(folder))
        with _server(claude, env, repo) as client, _session(client, repo, env) as session:
            yield _result(step, "ok", f"made a workspace of {repo}")
            for step, check in (
                ("start", _start),
                ("message", _message),
                ("interrupt", _interrupt),
            ):
                yield from check(step, client, session["id"])
            step = "clean-up"
        yield _result(step, "ok", "removed that workspace and its branch")
    except (ShepherdError, OSError) as error:
        yield _result(step, "failed", str(error))


def _result(check: str, result: Literal["ok", "warning", "failed"], detail: str) -> CheckResult:
    return {"check": check, "result": result, "detail": detail}


@contextmanager
def _server(claude: Installed, env: Mapping[str, str], repo: Path) -> Iterator[Client]:
    with Stage(Path(claude.path), prefix="shepherd-doctor-") as stage:
        own = {name: value for name, value in stage.env.items() if name.startswith("SHEPHERD_")}
        kept = {name: value for name, value in env.items() if not name.startswith("SHEPHERD_")}
        hooks = features.hooks_of(providers.default())
        stage.env = hooks.with_model(kept | own, stage.model.url, DUMMY_KEY, claude, repo)
        with stage.start_server() as client:
            yield client


@contextmanager
def _session(client: Client, repo: Path, env: Mapping[str, str]) -> Iterator[Session]:
    client.update_repo_config(repo, _PLAIN_SESSION)
    session = client.create_session(repo, name="doctor")
    try:
        yield session
    finally:
        client.archive(session["id"])
        client.clean_up([], discard=[session["id"]])
        asyncio.run(git.attempt(repo, "branch", "--delete", "--force", str(session["branch"])))
        transcripts, cwd = (
            features.transcripts_of(providers.default()),
            str(session["worktreePath"]),
        )
        shutil.rmtree(transcripts.folder_for(transcripts.config_dir(env), Path(cwd)), True)


def _start(step: str, client: Client, session_id: str) -> Iterator[CheckResult]:
    _wait_for(client, session_id, "ready")
    yield _result(step, "ok", "Claude Code started with your settings, and is ready for a prompt")


def _message(step: str, client: Client, session_id: str) -> Iterator[CheckResult]:
    client.send(session_id, f"Shepherd's doctor is testing. {script({'say': _ANSWER})}")
    session = _wait_for(client, session_id, "finished")
    yield _result(step, "ok", "a message was typed, taken and answered")
    events = {event["kind"] for event in client.timeline(session_id)}
    if {"prompt", "turn-ended"} <= events:
        yield _result("events", "ok", "the hooks of that turn arrived")
    else:
        why = session["statusNote"] or "Status comes from polling."
        yield _result("events", "warning", f"The hooks of that turn did not arrive. {why}")


def _interrupt(step: str, client: Client, session_id: str) -> Iterator[CheckResult]:
    client.send(session_id, f"This turn is to be interrupted. {script({'sleep': 600})}")
    _wait_for(client, session_id, "working")
    client.interrupt(session_id)
    yield _result(step, "ok", "a running turn was stopped")


def _wait_for(client: Client, session_id: str, reason: str) -> Session:
    try:
        session = client.wait(session_id, reason, "blocked", timeout_s=_TIMEOUT_S)
    except TimeoutError:
        session = client.session(session_id)
    if session["reason"] == reason:
        return session
    if session["reason"] == "dialog":
        raise ToolFailed(
            f"Claude Code asks: {session['activity']} Run `claude` in this repo and answer it once."
        )
    notes = (session["statusNote"], *(m["note"] for m in client.messages(session_id)))
    lines = [line.strip() for line in client.screen(session_id).splitlines() if line.strip("─ ")]
    raise ToolFailed(
        f"The agent is {session['status']}/{session['reason']}, not {reason}. "
        + " ".join([*filter(None, notes), f"Its screen ends with: {' | '.join(lines[-6:])}"])
    )
