"""Where the user's own Claude Code sends its model calls, as its environment and settings say.

A sandboxed agent, an agent on a node and the reviewer do not load all of those settings. They must
take the same route or be refused, because a missed setting sends prompts and keys elsewhere.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.claude.config_folder import config_dir, state_file
from shepherd.providers.claude.files import MANAGED_FILE, MANAGED_FOLDERS, Folder
from shepherd.providers.claude.model_access import KEY_VARIABLES
from shepherd.system.typed_text import decode_leniently

LOCAL_SETTINGS = ".claude/settings.local.json"
PROJECT_SETTINGS = (LOCAL_SETTINGS, ".claude/settings.json")

# Any variable with this prefix is assumed to select a provider, apart from the known exceptions.
_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(?!POWERSHELL_TOOL|NATIVE_FILE_SEARCH|COWORK_|CCR_)\w+")
_TRANSPORTS = ("ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_CLIENT_CERT")
_ADDRESS = re.compile(r"ANTHROPIC_\w*BASE_URL|ANTHROPIC_CUSTOM_HEADERS")
_OFF = ("", "0", "false", "no", "off")
_KEY_HELPER = "apiKeyHelper"
_KEYS_BEFORE_HELPER = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")


class ModelRoute:
    """Reads the current settings. Raises Forbidden if a settings file cannot be read."""

    def __init__(self, inherited: Mapping[str, str]) -> None:
        self._managed = managed_files()
        # As in Claude Code, the `env` in the settings overrides the inherited environment.
        self.env = dict(inherited)
        self._sources: dict[str, Path] = {}
        self._key_helper_in: Path | None = None
        user_files = state_file(inherited), config_dir(inherited) / "settings.json"
        for path in (*user_files, *self._managed):
            settings = read_settings(path)
            variables = variables_in(settings)
            self.env |= variables
            self._sources |= dict.fromkeys(variables, path)
            if settings.get(_KEY_HELPER):
                self._key_helper_in = path

    def check_key(self, who: str) -> None:
        """Raise Forbidden if the key comes from a helper program, which only the user can run."""
        if self._key_helper_in and not any(map(self.env.get, _KEYS_BEFORE_HELPER)):
            raise Forbidden(
                f"{who} cannot run the {_KEY_HELPER} that {self._key_helper_in} names. Export the "
                "key as ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, then `shepherd stop` and try "
                "again."
            )

    def check_for_sandbox(self, passed_in: Mapping[str, str]) -> None:
        """Raise Forbidden unless a sidecar's proxy can take this route and keep its key secret.

        ``passed_in`` has the variables that the user gives every sandbox on purpose.
        """
        for name, value in self.env.items():
            bypasses_proxy = _PROVIDER.fullmatch(name) or name in _TRANSPORTS
            if bypasses_proxy and _normalized(name, value) and name not in passed_in:
                where = self._sources.get(name, "the server's environment")
                raise Forbidden(
                    f"{name} is set in {where}, but a sandboxed agent reaches its model only at "
                    "ANTHROPIC_BASE_URL, with a key. Unset it, or choose the profile `trusted`."
                )
        for name in KEY_VARIABLES:
            if self.env.get(name) and self._sources.get(name) in self._managed:
                raise Forbidden(
                    f"{self._sources[name]} holds {name}, and a sandboxed agent could read it "
                    "there. Have the key moved to your own settings, or choose the profile "
                    "`trusted`."
                )
        self.check_key("A sandboxed agent")

    def check_repo(self, repo: Path, who: str, names: tuple[str, ...] = PROJECT_SETTINGS) -> None:
        """Raise Forbidden if the repo's settings choose another route.

        That route is never followed: an agent can write such a file, and would then get the key.
        """
        for path in (repo / name for name in names):
            settings = read_settings(path)
            changed = [
                name
                for name, value in variables_in(settings).items()
                if is_routing(name)
                and self._sources.get(name) not in self._managed
                and _normalized(name, value) != _normalized(name, self.env.get(name, ""))
            ]
            if settings.get(_KEY_HELPER) and not any(map(self.env.get, _KEYS_BEFORE_HELPER)):
                changed.append(_KEY_HELPER)
            if changed:
                raise Forbidden(
                    f"{path} sets {', '.join(changed)}. {who} takes no model address or key from a "
                    f"repo. Set the same in {config_dir(self.env) / 'settings.json'} or in the "
                    "server's environment."
                )


def is_routing(name: str) -> bool:
    matches = _PROVIDER.fullmatch(name) or _ADDRESS.fullmatch(name)
    return bool(matches) or name in _TRANSPORTS or name in KEY_VARIABLES


def _normalized(name: str, value: str) -> str:
    """Normalize a value for comparison. A switch that is off becomes the empty string."""
    if _PROVIDER.fullmatch(name):
        return "" if value.strip().lower() in _OFF else "on"
    return value.strip().rstrip("/")


def managed_files() -> list[Path]:
    """List the administrator's settings files. A later one overrides an earlier one."""
    paths = []
    for folder in MANAGED_FOLDERS:
        paths += [folder / MANAGED_FILE, *sorted(folder.glob("managed-settings.d/[!.]*.json"))]
    return paths


def read_settings(path: Path) -> Json:
    try:
        with Folder(path.parent).open(path.name) as file:
            settings = json.loads(decode_leniently(file.read()).strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise Forbidden(
            f"Cannot read {path}, which may say where model calls must go: {error}. "
            "Fix the file and try again."
        ) from None
    return settings if isinstance(settings, dict) else {}


def variables_in(settings: Json) -> dict[str, str]:
    """Return the `env` of a settings file. Claude Code takes numbers and booleans as text."""
    env = settings.get("env")
    items = env.items() if isinstance(env, dict) else ()
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in items}
