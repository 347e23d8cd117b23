"""The few settings that Shepherd overrides so that it can follow an agent's terminal."""

import json
from collections.abc import Mapping

# Screen reader mode draws neither the input box nor the dialogs that Shepherd must see to type.
VARIABLES = {"CLAUDE_AX_SCREEN_READER": "0"}

# A teammate in a pane of its own would run in another tmux server, where the user cannot see it,
# and Claude Code would report the lead as busy for as long as that pane exists.
_SETTINGS = {"teammateMode": "in-process"}


def with_overrides(overlay: str | None, variables: Mapping[str, str]) -> str:
    """Return the value for `--settings`. Its variables win over those in the user's settings."""
    settings = json.loads(overlay or "{}")
    env = {**settings.get("env", {}), **VARIABLES, **variables}
    return json.dumps(settings | _SETTINGS | {"env": env})
