"""Lets `shepherd doctor --live` run the user's own Claude Code at no cost."""

import json
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.errors import Forbidden, ToolFailed, Warn
from shepherd.domain.text import one_line
from shepherd.providers.claude.command import TESTED_VERSION
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.programs import Installed, parse_version
from shepherd.system import processes

_TIMEOUT_S = 60
# The prefixes of the variables that choose a model's provider, address or key.
_ROUTING = ("ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_TOKEN")


async def check_login(program: Installed, env: Mapping[str, str]) -> str:
    done = await processes.run([program.path, "auth", "status"], env=env, timeout_s=_TIMEOUT_S)
    try:
        status = json.loads(done.stdout)
        is_logged_in, method = status["loggedIn"], one_line(str(status.get("authMethod")))
    except (ValueError, KeyError, TypeError):
        raise Warn("`claude auth status` did not say. Run `claude update`.") from None
    if not is_logged_in:
        raise ToolFailed("Claude Code is not logged in. Run `claude auth login`.")
    return f"Claude Code has credentials ({method}); they were not tried"


def with_model(
    env: Mapping[str, str], url: str, key: str, program: Installed, repo: Path
) -> dict[str, str]:
    routed = {name: value for name, value in env.items() if not name.startswith(_ROUTING)} | {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": key,  # An API key would need the user's approval.
        # With this, Claude Code ignores the provider, address and key in its settings files.
        "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    }
    if program.version < (parse_version(TESTED_VERSION) or ()):
        _require_no_other_route(routed, repo)
    return routed


def _require_no_other_route(env: Mapping[str, str], repo: Path) -> None:
    """An older Claude Code might follow its settings to a real model, which would cost money."""
    route = ModelRoute(env)
    route.check_repo(repo, "This check")
    if names := [n for n, v in route.env.items() if n.startswith(_ROUTING) and env.get(n) != v]:
        raise Forbidden(
            f"Your Claude Code settings set {names[0]}, and this release may not let the check "
            "use its scripted model instead. Run `claude update`."
        )
