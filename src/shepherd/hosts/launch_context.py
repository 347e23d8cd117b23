"""The facts about a machine and a workspace that are needed to launch an agent there."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from shepherd.domain.responses import Json
from shepherd.domain.session import Workspace
from shepherd.hosts.installed_claude import Installed
from shepherd.providers.claude import files, limits, policies
from shepherd.sidecar.run_folder import RunFolder


class LaunchContext(Struct, kw_only=True):
    claude: Installed
    cwd: str
    hooks_disabled_by: str | None
    # The user's own status line, or None if there are no limits to report.
    status_line: Json | None
    # False on a node with an older Shepherd, whose sidecars do not probe.
    probes_hooks: bool = False
    relay: list[str] = []  # The command of `relay.py` there. An older node does not report it.
    no_mcp_because: str | None = None
    overlay_env: dict[str, str] = {}


def prepare_launch(
    claude: Installed,
    env: Mapping[str, str],
    workspace: Workspace,
    run: RunFolder,
    *,
    sandboxed: bool,
    with_main_checkout: bool = False,
) -> LaunchContext:
    # In a linked worktree, Claude Code also reads the main checkout's settings.
    checkouts = [Path(workspace.repo_path)] if with_main_checkout else []
    checkouts.append(Path(workspace.path, workspace.subfolder))
    config = files.config_dir(env)
    project = files.Folder(Path(workspace.path), sandboxed, workspace.subfolder)
    disabled_by = files.hooks_disabled_by(config, project)
    own = limits.user_status_line(None if sandboxed else config, project)
    return LaunchContext(
        claude=claude,
        cwd=workspace.path,
        hooks_disabled_by=str(disabled_by) if disabled_by else None,
        status_line=own if limits.may_be_reported(env) else None,
        probes_hooks=True,
        relay=run.install_relay(),
        no_mcp_because=policies.why_no_mcp(env, checkouts, sandboxed=sandboxed),
        overlay_env={} if sandboxed else policies.loopback_exemption(env, checkouts),
    )
