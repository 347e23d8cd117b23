"""What a launch must know of the machine and the workspace that it is for."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from shepherd.domain.responses import Json
from shepherd.hosts.installed_claude import Installed
from shepherd.providers.claude import files, limits


class LaunchContext(Struct, kw_only=True):
    claude: Installed
    cwd: str
    hooks_disabled_by: str | None
    status_line: Json | None  # The user's own, or None if there are no limits to report.
    probes_hooks: bool = False  # The sidecars of a node with an older Shepherd do not.


def survey(
    claude: Installed, env: Mapping[str, str], workspace: Path, *, sandboxed: bool
) -> LaunchContext:
    config, project = files.config_dir(env), files.Folder(workspace, sandboxed)
    disabled_by = files.hooks_disabled_by(config, project)
    own = limits.users_status_line(None if sandboxed else config, project)
    return LaunchContext(
        claude=claude,
        cwd=str(workspace),
        hooks_disabled_by=str(disabled_by) if disabled_by else None,
        status_line=own if limits.may_be_reported(env) else None,
        probes_hooks=True,
    )
