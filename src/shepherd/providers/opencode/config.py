"""Finds and reads the user's configuration of OpenCode, which is JSON with comments."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.opencode.command import CONFIG_VARIABLE
from shepherd.system.typed_text import decode_leniently

NAMES = ("opencode.json", "opencode.jsonc")
GLOBAL_NAMES = ("config.json", *NAMES)
SCHEMA = {"$schema": "https://opencode.ai/config.json"}  # OpenCode adds it to a file that lacks it.

# Neither a string nor a comment needs its end, so that many open ones take linear time.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])", re.DOTALL)
_XDG_DEFAULTS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}


def folder(env: Mapping[str, str], kind: str = "CONFIG") -> Path:
    home = Path(env.get("HOME") or Path.home())
    return Path(env.get(f"XDG_{kind}_HOME") or home / _XDG_DEFAULTS[kind], "opencode")


def own_folder(env: Mapping[str, str]) -> Path:
    """Return the folder that has the user's `AGENTS.md`."""
    return Path(env.get("OPENCODE_CONFIG_DIR") or folder(env))


def parse(text: str) -> Json:
    """Raise ValueError unless the text is blank or an object."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or " ", text)
    try:
        settings = json.loads(text.strip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    if isinstance(settings.get("permission"), str):
        settings["permission"] = {"*": settings["permission"]}
    return settings


def read(path: Path) -> Json:
    try:
        return parse(decode_leniently(path.read_bytes())) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise Forbidden(f"Cannot read {path}: {error}. Fix the file and try again.") from None


def in_variable(env: Mapping[str, str]) -> Json:
    try:
        return parse(env.get(CONFIG_VARIABLE, ""))
    except ValueError as error:
        raise Forbidden(f"Cannot read {CONFIG_VARIABLE}: {error}. Fix it and try again.") from None


def of_user(env: Mapping[str, str], repo_layers: Iterable[Json] = ()) -> Json:
    """Return the user's settings, merged with the repo's in OpenCode's order."""
    before = [folder(env) / name for name in GLOBAL_NAMES]
    before += [Path(path)] if (path := env.get("OPENCODE_CONFIG")) else []
    later = [Path(env.get("HOME") or Path.home(), ".opencode")]
    later += [Path(path)] if (path := env.get("OPENCODE_CONFIG_DIR")) else []
    after = [each / name for each in later for name in NAMES]
    return merged([*map(read, before), *repo_layers, *map(read, after), in_variable(env)])


def merged(layers: Iterable[Json]) -> Json:
    return reduce(_merge, layers, {})


def _merge(below: Json, above: Json) -> Json:
    both = below | above
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(below.get(key), dict):
            both[key] = _merge(below[key], value)
    return both


def table(settings: Json, *keys: str) -> Json:
    """Return a nested object, or an empty one. OpenCode itself reports a value of another type."""
    for key in keys:
        settings = value if isinstance(value := settings.get(key), dict) else {}
    return settings
