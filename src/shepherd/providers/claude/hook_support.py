"""What the server and the commands need in order to follow Claude Code by its hooks."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from shepherd.domain.errors import BadInput, Warn
from shepherd.domain.launch import SIDECAR_URL, LaunchSpec
from shepherd.domain.responses import Json
from shepherd.providers.claude import (
    background_jobs,
    display,
    files,
    hook_check,
    launch,
    limits,
    live_check,
    overlay,
    screen,
    shell_commands,
)
from shepherd.providers.programs import Installed, Version, dotted
from shepherd.system.folders import Folder


class ClaudeHooks:
    limit_windows = staticmethod(limits.windows)
    remembered_question = staticmethod(screen.trust_question)
    shared_daemons = staticmethod(background_jobs.daemons_in_use)
    stop_jobs = staticmethod(background_jobs.stop)
    check_arrival = staticmethod(hook_check.check_arrival)
    check_login = staticmethod(live_check.check_login)
    with_model = staticmethod(live_check.with_model)

    def settings_for(
        self, base_url: str, session_id: str, token: str | None, version: Version
    ) -> Json:
        return overlay.build_overlay(
            base_url=base_url, session_id=session_id, token=token, version=version
        )

    def check_watch_arguments(self, args: Sequence[str]) -> None:
        if any(arg.partition("=")[0] == "--settings" for arg in args):
            raise BadInput(
                "Shepherd's hooks take --settings. Put yours in .claude/settings.local.json."
            )

    def watch(self, spec: LaunchSpec, settings: Json, version: Version, run_folder: Path) -> None:
        spec.hooks_need_token = "headers" in settings["hooks"]["Stop"][0]["hooks"][0]
        own = overlay.build_overlay(
            base_url=SIDECAR_URL,
            session_id=spec.session_id,
            token=spec.token if spec.hooks_need_token else None,
            version=version,
            relay=launch.install_relay(run_folder),
        )
        spec.overlay = json.dumps(own)

    def prepare(self, spec: LaunchSpec, variables: Mapping[str, str]) -> None:
        # A background job inherits the daemon's environment, but keeps the overlay's `env`.
        spec.overlay = display.with_overrides(spec.overlay, variables)
        spec.env |= display.VARIABLES

    def status_files(
        self, config: Folder, pids: Iterable[int], started_at: int
    ) -> Iterator[files.StatusFile]:
        # Pids differ inside a sandbox, but the folder is private to it.
        for pid in files.reporting_pids(config) if config.sandboxed else pids:
            yield files.StatusFile(config, pid, started_at)

    def read_command(self, output_path: str, script: str) -> tuple[str | None, str | None]:
        return shell_commands.task_id(output_path), shell_commands.command_in(script)

    def check_version(self, program: Installed) -> None:
        if program.version < overlay.HTTP_HOOKS_SINCE:
            raise Warn(
                f"Claude Code {dotted(program.version)} at {program.path} has no HTTP hooks, so "
                "status is polled. Run `claude update`."
            )
