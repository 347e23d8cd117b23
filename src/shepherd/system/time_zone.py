"""Finds the name of the user's time zone, which the standard library does not offer."""

import os
from contextlib import suppress
from pathlib import Path


def local_name() -> str | None:
    """Return a name such as `Europe/Berlin`, or None if the system does not say."""
    chosen = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if not chosen.startswith("/"):
        return chosen or "UTC"
    if not os.path.lexists(chosen):
        return "UTC"
    if "/zoneinfo" in (target := os.path.realpath(chosen)):
        return target.rpartition("/zoneinfo")[2].partition("/")[2].removeprefix("posix/")
    with suppress(OSError):
        return Path("/etc/timezone").read_text().strip() or None
    return None
