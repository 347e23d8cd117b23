"""Request bodies for clean-up and for a repo that has moved."""

from shepherd.schemas import Body, Line


class Relocation(Body):
    repo_path: Line
    old_path: Line | None = None


class CleanupChoice(Body):
    paths: list[Line]
    discard: list[Line] = []  # Session ids and orphan paths to remove, even if they hold work.
    history: bool = False


class BranchChoice(Body):
    session_ids: list[Line]
