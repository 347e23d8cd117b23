"""The entry point. Commands import what they need when they run, so that each starts fast."""

import gc
import io
import os
import sys

from shepherd.domain.errors import ShepherdError
from shepherd.domain.text import visible

_INTERRUPTED = 130  # As a shell reports Ctrl-C.


def main() -> None:
    gc.set_threshold(50_000)  # Modules are no garbage, and searching them for it slows the start.
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may not have every character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:])
    except ShepherdError as error:
        sys.exit(f"shepherd: {visible(str(error))}")
    except KeyError as error:
        from shepherd.cli.connection import server_predates_install
        from shepherd.home import Home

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
    finally:
        gc.freeze()  # Spares the search at exit too.


def _run(args: list[str]) -> None:
    flags = set(args[1:])
    if args[:1] == ["ls"] and flags <= {"--json", "--all", "-a"}:
        # Status bars run this all day, and Typer would double its time.
        from shepherd.cli.listing import say_sessions

        say_sessions(with_archived=bool(flags - {"--json"}), as_json="--json" in flags)
    else:
        from shepherd.cli.commands import run

        run(args)
