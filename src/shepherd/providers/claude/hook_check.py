"""Checks for `shepherd doctor` that hooks arrive, by running the real Claude Code as a probe."""

import json
import tempfile
import threading
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shepherd.domain.errors import ToolFailed, Warn
from shepherd.domain.text import one_line
from shepherd.domain.tokens import new_token
from shepherd.providers.claude import files, hook_probe, private_config
from shepherd.providers.claude.command import MODEL_TRAFFIC_ONLY
from shepherd.providers.claude.config_folder import config_dir
from shepherd.providers.claude.model_access import BASE_URL_VARIABLE
from shepherd.providers.claude.model_route import PROJECT_SETTINGS
from shepherd.providers.claude.overlay import HTTP_HOOKS_SINCE, TOKEN_VARIABLE, build_overlay
from shepherd.providers.programs import ProgramFinder
from shepherd.system import processes

_TIMEOUT_S = 60
_ARRIVED = "a test hook arrived from Claude Code"
_CONSEQUENCE = "Until then status is polled, and no agent with a build queue starts."


async def check_arrival(finder: ProgramFinder, checkouts: tuple[Path, Path] | None) -> str:
    """Raise Warn unless a hook has arrived under all the settings that apply."""
    if checkouts is None:
        return await _check_on_node(finder)
    env, (checkout, main_checkout) = finder.env, checkouts
    if path := files.hooks_disabled_by(config_dir(env), files.Folder(checkout)):
        raise Warn(f"{path} turns hooks off, so status is polled. See its disableAllHooks.")
    # A probe without a terminal would run an untrusted repo's own hooks without asking.
    trusted = private_config.is_trusted(env, str(main_checkout))
    await _require_hooks(finder, env, checkout, with_project_settings=trusted)
    if trusted:
        return f"{_ARRIVED} in {checkout}"
    for path in (root / name for root in (checkout, main_checkout) for name in PROJECT_SETTINGS):
        if path.exists() and path != config_dir(env) / "settings.json":
            raise Warn(
                f"A test hook arrived, but {path} was left out of the test, because Claude Code "
                "does not trust that folder yet. Run `claude` there once, then run this again."
            )
    return _ARRIVED


async def _check_on_node(finder: ProgramFinder) -> str:
    """Of a node's settings, only the managed ones apply."""
    with tempfile.TemporaryDirectory() as config:
        own = {**finder.env, **MODEL_TRAFFIC_ONLY, "CLAUDE_CONFIG_DIR": config}
        await _require_hooks(
            finder, own, Path(config), with_project_settings=False, has_model=False
        )
    return _ARRIVED


async def _require_hooks(
    finder: ProgramFinder,
    env: Mapping[str, str],
    cwd: Path,
    *,
    with_project_settings: bool,
    has_model: bool = True,
) -> None:
    sources = () if with_project_settings else ("--setting-sources", "user")
    try:
        evidence = await _probe(finder, env, cwd, sources, has_model=has_model)
    except ToolFailed as error:
        raise Warn(f"Hooks could not be tested. {error}") from None
    if evidence.problem:
        raise Warn(f"{evidence.problem} {_CONSEQUENCE}")


async def _probe(
    finder: ProgramFinder,
    env: Mapping[str, str],
    cwd: Path,
    flags: Sequence[str],
    *,
    has_model: bool,
) -> hook_probe.Evidence:
    """Run the probe. Without ``has_model``, its model calls go to the receiver on loopback."""
    claude = await finder.find(env)
    if claude.version < HTTP_HOOKS_SINCE:
        raise ToolFailed("This Claude Code is too old for HTTP hooks. Run `claude update`.")
    with _Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{receiver.server_port}"
        env = env if has_model else {**env, BASE_URL_VARIABLE: url}
        overlay = build_overlay(
            base_url=url, session_id="doctor", token=receiver.token, version=claude.version
        )
        argv = [claude.path, "--settings", json.dumps(overlay), *flags]
        try:
            done = await processes.run(
                [*argv, *hook_probe.HEADLESS_ARGUMENTS],
                env={**env, **hook_probe.VARIABLES, TOKEN_VARIABLE: receiver.token},
                cwd=cwd,
                timeout_s=_TIMEOUT_S,
            )
        finally:
            receiver.shutdown()
    if done.code != 0 and receiver.evidence.problem:
        raise ToolFailed(f"Claude Code exited with code {done.code}: {one_line(done.stderr, 300)}")
    return receiver.evidence


class _Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token, self.evidence = new_token(), hook_probe.Evidence()


class _Handler(BaseHTTPRequestHandler):
    server: _Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") == f"Bearer {self.server.token}":
            self.server.evidence.record(json.loads(body).get("hook_event_name"))
        else:
            self.server.evidence.hook_without_token = True
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """Print nothing."""
