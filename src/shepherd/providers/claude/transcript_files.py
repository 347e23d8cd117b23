"""A conversation's files, named so that they can move to a machine with another workspace path."""

import re
import string
from array import array
from functools import reduce
from itertools import islice
from pathlib import Path

from shepherd.domain.errors import ToolFailed
from shepherd.providers.claude.files import Folder

_NAME = re.compile(r"[0-9a-fA-F-]{36}(/subagents(/[\w-]{1,64}){1,4})?\.jsonl", re.ASCII)
_LONGEST_PROJECT_NAME = 200  # Claude Code adds a hash to a longer name.


def project_folder(cwd: Path) -> str:
    """Return where, below its config folder, Claude Code looks for a conversation to resume."""
    if len(str(cwd)) > _LONGEST_PROJECT_NAME:
        raise ToolFailed(f"{cwd} is too long a path. Set a shorter SHEPHERD_NODE_HOME.")
    return f"projects/{project_name(cwd)}"


def project_name(folder: Path) -> str:
    """Return the name of the folder in `projects` that has the conversations of this one."""
    units = array("H", str(folder).encode("utf-16", "replace"))[1:]  # Without the byte order mark.
    if len(units) <= _LONGEST_PROJECT_NAME:
        return project_prefix(folder)
    # The suffix is the absolute value of Java's `String.hashCode`, in base 36.
    code = reduce(lambda code, unit: (code * 31 + unit) % 2**32, units, 0)
    code, suffix = min(code, 2**32 - code), ""
    while code or not suffix:
        code, digit = divmod(code, 36)
        suffix = (string.digits + string.ascii_lowercase)[digit] + suffix
    return f"{project_prefix(folder)}-{suffix}"


def project_prefix(folder: Path) -> str:
    """Return the start of the project names of a folder and of those below it."""
    # Claude Code replaces each UTF-16 code unit, and an emoji has two.
    name = re.sub("[^a-zA-Z0-9]", lambda c: "--" if ord(c[0]) > 0xFFFF else "-", str(folder))
    return name[:_LONGEST_PROJECT_NAME]


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def sizes(config: Folder, folder: str, at_most: int) -> dict[str, int]:
    root, found = config.path / folder, {}
    paths = (
        *islice(root.glob("*.jsonl"), at_most),
        *islice(root.glob("*/subagents/**/*.jsonl"), at_most),
    )
    for path in paths[:at_most]:
        name = str(path.relative_to(root))
        if is_name(name) and (size := config.size(f"{folder}/{name}")) is not None:
            found[name] = size
    return found
