"""The entry point. Commands import slow modules only when they run, so that each starts fast."""

import io
import os
import sys
from pathlib import Path

from shepherd.cli.commands import run
from shepherd.cli.connection import server_predates_install
from shepherd.domain.errors import ShepherdError
from shepherd.domain.text import visible
from shepherd.home import Home

_INTERRUPTED = 130  # As a shell reports Ctrl-C.


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may not have every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run(sys.argv[1:])
    except ShepherdError as error:
        sys.exit(f"shepherd: {visible(str(error))}")
    except KeyError as error:
        if not server_predates_install(Home.find()):
            raise
        sys.exit(
            f"shepherd: The server is of an earlier version, and its answer lacks {error}. "
            "The command may have taken effect. Run `shepherd stop`, then look."
        )
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:  # As in `shepherd ls | head`. Python would flush again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        if not error.strerror:  # It is not from the system, so it is a bug.
            raise
        sys.exit(f"shepherd: {visible(_explain(error))}")


def _explain(error: OSError) -> str:
    try:
        Path.cwd()
    except FileNotFoundError:  # As in the workspace of a session that has been removed.
        return "The current folder has been removed. Change to another one, and try again."
    where = f"Cannot use {error.filename}: " if error.filename else ""
    return f"{where}{error.strerror}. Fix that, and try again."
