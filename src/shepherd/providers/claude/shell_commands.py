"""Recognizes the shell commands that Claude Code runs, from their entries in the process table.

Each runs in a shell that is a session leader. Its output goes to a file that is named after the
task, or to a socket if the command is a monitor.
"""

import re
import shlex

_MAX_COMMAND_CHARS = 1_000
_OUTPUT_FILE = re.compile(r"/tasks/([\w-]{1,100})\.output(?: \(deleted\))?$")
_BEFORE_COMMAND, _AFTER_COMMAND, _NO_INPUT = " && eval ", " && pwd -P >| ", " < /dev/null"


def shorten(command: str) -> str:
    return command if len(command) <= _MAX_COMMAND_CHARS else f"{command[:_MAX_COMMAND_CHARS]}…"


def task_id(output_path: str) -> str | None:
    found = _OUTPUT_FILE.search(output_path)
    return found[1] if found else None


def command_in(shell_script: str) -> str | None:
    """Return the agent's own command from the script that Claude Code has wrapped it in."""
    quoted = shell_script.partition(_BEFORE_COMMAND)[2].rpartition(_AFTER_COMMAND)[0]
    try:
        return shorten(" ".join(shlex.split(quoted.removesuffix(_NO_INPUT)))) or None
    except ValueError:
        return None
