"""`shepherd doctor --live`: runs the user's own Claude Code in their repo, with a scripted model.

It has its own server and state folder, so the user's sessions and notifications never see it.
"""

import asyncio
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from shepherd.client import Client
from shepherd.demo.scripted_model import script
from shepherd.demo.stage import DUMMY_KEY, Stage
from shepherd.domain.errors import Forbidden, ShepherdError, ToolFailed
from shepherd.domain.responses import CheckResult, Session
from shepherd.domain.text import one_line
from shepherd.git import git
from shepherd.home import Home
from shepherd.providers.claude import files, transcript_files
from shepherd.providers.claude.command import PROGRAM, TESTED_VERSION, agent_environment
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.programs import Installed, ProgramFinder, parse_version
from shepherd.system import processes

_TIMEOUT_S = 60
_ANSWER = "This answer came from Shepherd's scripted model."
# The prefixes of the variables that choose a model's provider, address or key.
_ROUTING = ("ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_TOKEN")
# The repo's own commands and profile are not what is being tried.
_PLAIN_SESSION = {"setup": "", "sandboxProfile": "trusted", "buildQueueEnabled": False}


def check_live(home: Home, folder: Path) -> Iterator[CheckResult]:
    """Yield each result as soon as it is known. A failed step ends the check."""
    env = agent_environment(os.environ, home.setting("token"))
    step = "login"
    try:
        claude = asyncio.run(ProgramFinder(PROGRAM, home.setting("claude") or "claude", env).find())
        yield asyncio.run(_login(claude, env))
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


async def _login(claude: Installed, env: Mapping[str, str]) -> CheckResult:
    done = await processes.run([claude.path, "auth", "status"], env=env, timeout_s=_TIMEOUT_S)
    try:
        status = json.loads(done.stdout)
        is_logged_in, method = status["loggedIn"], one_line(str(status.get("authMethod")))
    except (ValueError, KeyError, TypeError):
        return _result("login", "warning", "`claude auth status` did not say. Run `claude update`.")
    if is_logged_in:
        return _result(
            "login", "ok", f"Claude Code has credentials ({method}); they were not tried"
        )
    return _result("login", "failed", "Claude Code is not logged in. Run `claude auth login`.")


@contextmanager
def _server(claude: Installed, env: Mapping[str, str], repo: Path) -> Iterator[Client]:
    with Stage(Path(claude.path), prefix="shepherd-doctor-") as stage:
        own = {name: value for name, value in stage.env.items() if name.startswith("SHEPHERD_")}
        kept = {n: v for n, v in env.items() if not n.startswith((*_ROUTING, "SHEPHERD_"))}
        stage.env = kept | own
        stage.env |= {
            "ANTHROPIC_BASE_URL": stage.model.url,
            "ANTHROPIC_AUTH_TOKEN": DUMMY_KEY,  # An API key would need the user's approval.
            # With this, Claude Code ignores the provider, address and key in its settings files.
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
        }
        if claude.version < (parse_version(TESTED_VERSION) or ()):
            _require_no_other_route(stage.env, repo)
        with stage.start_server() as client:
            yield client


def _require_no_other_route(env: Mapping[str, str], repo: Path) -> None:
    """An older Claude Code might follow its settings to a real model, which would cost money."""
    route = ModelRoute(env)
    route.check_repo(repo, "This check")
    if names := [n for n, v in route.env.items() if n.startswith(_ROUTING) and env.get(n) != v]:
        raise Forbidden(
            f"Your Claude Code settings set {names[0]}, and this release may not let the check "
            "use its scripted model instead. Run `claude update`."
        )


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
        project = transcript_files.project_folder(Path(str(session["worktreePath"])))
        shutil.rmtree(files.config_dir(env) / project, ignore_errors=True)


def _start(step: str, client: Client, session_id: str) -> Iterator[CheckResult]:
    _wait_for(client, session_id, "ready")
    yield _result(step, "ok", "Claude Code started with your settings, and is ready for a prompt")


def _message(step: str, client: Client, session_id: str) -> Iterator[CheckResult]:
    client.send(session_id, f"Shepherd's doctor is testing. {script({'say': _ANSWER})}")
    session = _wait_for(client, session_id, "finished")
    yield _result(step, "ok", "a message was typed, taken and answered")
    events = {event["event"] for event in client.timeline(session_id)}
    if {"UserPromptSubmit", "Stop"} <= events:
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
