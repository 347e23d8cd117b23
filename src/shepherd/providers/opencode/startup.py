"""Works out the environment in which OpenCode starts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from shepherd.domain.errors import Forbidden
from shepherd.domain.mcp import SERVER_NAME
from shepherd.providers.adapters.protocol import Options
from shepherd.providers.opencode import config, permissions, rewrites
from shepherd.providers.opencode.command import CONFIG_VARIABLE
from shepherd.providers.opencode.repo_files import RepoFiles

_IGNORED = "The repo's configuration of OpenCode is not loaded, because you have not allowed it."


class Startup(NamedTuple):
    env: dict[str, str]
    note: str


def prepare(env: Mapping[str, str], options: Options, repo: RepoFiles, scratch: Path) -> Startup:
    """Raise Forbidden if OpenCode must not start. ``scratch`` must last as long as it runs."""
    sandboxed, added = repo.workspace.sandboxed, config.in_variable(env)
    ignores_repo = repo.exist and not (sandboxed or options.may_load_repo_files)
    if ignores_repo and (plugins := repo.plugins()):
        raise Forbidden(
            f"OpenCode cannot be kept from running the plugins in {' and '.join(plugins)}, which "
            "you have not allowed. Start a session in a sandbox, or take them out of the workspace."
        )
    variables = {} if sandboxed else rewrites.spare_user_config(env, scratch)
    if ignores_repo:  # This turns off the repo's instructions too.
        variables["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        added["instructions"] = [*added.get("instructions", ()), *map(str, repo.instructions())]

    layers = [] if ignores_repo else [*repo.settings().values()]
    # A sandboxed agent can write its home, and has the user's settings in the variable.
    own = config.merged([*layers, added]) if sandboxed else config.of_user(env, layers)
    for_mode = permissions.settings_for(options.mode, config.table(own, "permission"))
    # Refusing one call also refuses those that wait beside it, which would end the turn.
    goes_on = {"experimental": {"continue_loop_on_deny": True}}
    variables[CONFIG_VARIABLE] = json.dumps(config.merged([added, for_mode, goes_on]))
    return Startup({**env, **variables}, _IGNORED if ignores_repo else "")


def with_mcp_server(env: dict[str, str], url: str, token: str) -> dict[str, str]:
    signed = {"Authorization": f"Bearer {token}"}
    server = {"type": "remote", "url": url, "enabled": True, "oauth": False, "headers": signed}
    settings = config.merged([config.in_variable(env), {"mcp": {SERVER_NAME: server}}])
    return env | {CONFIG_VARIABLE: json.dumps(settings)}
