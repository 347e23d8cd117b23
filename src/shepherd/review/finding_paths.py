"""Gives each finding the path that a diff has for its file."""

import posixpath
import re

from shepherd.domain.shipping_responses import Finding

_WITH_LINE = re.compile(r"(.+?):([0-9]{1,8})(?:[:-][0-9]+)?")  # As in `a.py:5`, `a.py:5-9`.


def with_repo_path(finding: Finding, checkout: str) -> Finding:
    """Make the path relative to the repo's root, and move a line number out of it.

    The reviewer is asked for that form, but may write `./a.py:5` or a path in its checkout.
    """
    path, line = finding["path"], finding["line"]
    if not path:
        return finding
    if found := _WITH_LINE.fullmatch(path):
        path, line = found[1], line or int(found[2])
    return {**finding, "path": posixpath.normpath(path).removeprefix(f"{checkout}/"), "line": line}
