"""Shows what an agent has changed, and sends the user's comments on it to the agent."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from shepherd.domain import shipping_responses
from shepherd.domain.errors import BadInput, OutOfReach, WrongState
from shepherd.domain.landings import Landing
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import without_mentions
from shepherd.git import diffs, git, merging
from shepherd.git.line_tracker import Lines, LineTracker
from shepherd.review.schemas import LineComment, NewComments
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.work.snapshots import BaseRelation, Work, repo_of
from shepherd.store.database import Database

_MAX_QUOTED_LINES = 12
_MAX_QUOTED_CHARS = 300
_MAX_WHOLE_FILE_BYTES = 2 * 2**20
_HUNK_HEADER = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)


@dataclass(eq=False)
class Diffs:
    _db: Database
    _registry: SessionRegistry
    _work: Work
    _outbox: Outbox

    async def of(
        self,
        session: SessionRecord,
        *,
        head: str | None = None,
        since: str | None = None,
        path: str | None = None,
        whole: bool = False,
    ) -> shipping_responses.Diff:
        """With ``whole``, the patch of the file at ``path`` has all of its unchanged lines too."""
        if whole and path is None:
            raise BadInput("`wholeFile` shows one file. Name it with `file`.")
        repo = repo_of(session)
        head = await _resolve_commit(repo, head) if head else await self._latest(session)
        standing = await self._work.standing(session, head)
        base = standing.fork.commit
        if since:
            base = await self._rebased_seen(session, await _resolve_commit(repo, since), base)
        files, truncated = await diffs.files(repo, base, head, path)
        if whole:
            files = [await _as_whole_file(repo, head, file) for file in files]
            truncated = any(file["truncated"] for file in files)
        await self._db.committed()
        return {
            "base": base,
            "head": head,
            "seen": session.seen,
            "truncated": truncated,
            "note": _note(session, standing, len(files)),
            "files": files,
        }

    async def patch(
        self, session: SessionRecord, *, base: str | None, head: str | None, path: str | None
    ) -> IO[bytes]:
        """Return a temporary file with the patch, which the caller closes."""
        repo = repo_of(session)
        head = await _resolve_commit(repo, head) if head else await self._latest(session)
        base = base or (await self._work.standing(session, head)).fork.commit
        await self._db.committed()
        return await _patch_file(repo, await _resolve_commit(repo, base), head, path)

    async def landed_patch(self, landing: Landing, *, path: str | None, numstat: bool) -> IO[bytes]:
        """Like `patch`, for what a landing changed on its base branch."""
        if not (landing.has_landed_once and landing.onto and landing.commit):
            raise WrongState("That work has not landed. Look at its session's diff instead.")
        git.require_repo(repo := Path(landing.repo_path))
        if not await git.commit_of(repo, landing.commit):
            raise WrongState(
                f"{landing.base_branch} has been rewritten, and the commit that landed is gone. "
                "Look for the work with `git log`."
            )
        return await _patch_file(repo, landing.onto, landing.commit, path, numstat=numstat)

    async def mark_seen(self, session: SessionRecord, head: str) -> None:
        head = await _resolve_commit(repo_of(session), head)
        # The ref's log keeps the earlier looks, and is deleted together with the ref.
        await git.git(repo_of(session), "update-ref", "--create-reflog", _seen_ref(session), head)
        session.seen = head
        self._registry.announce(session)
        await self._db.committed()

    async def last_looks(self, session: SessionRecord) -> list[str]:
        """Return the last two snapshots that the user has viewed, newest first."""
        if not (latest := session.seen):
            return []
        earlier = await git.commit_of(repo_of(session), f"{_seen_ref(session)}@{{1}}")
        return [latest, earlier] if earlier and earlier != latest else [latest]

    async def comment(self, session: SessionRecord, new: NewComments) -> str:
        """Send all the comments as one message, and return its id."""
        require_own_terminal(session)
        if not new.comments and not (new.text or "").strip():
            raise BadInput("There is nothing to send. Give `comments`, or a `text`.")
        repo, now = repo_of(session), await self._work.snapshot(session)
        head = await _resolve_commit(repo, new.head) if new.head else now.commit
        base = new.base or (await self._work.standing(session, head)).fork.commit
        sides = {"new": head, "old": await _resolve_commit(repo, base)}
        moved = await diffs.changes(repo, base, head, renames=True)
        old_paths = {git.shown(change.path): git.shown(change.old_path) for change in moved}
        parts = ["I have reviewed your changes. Please deal with each of these comments."]
        tracker = LineTracker(repo, now.commit)
        parts += [new.text.strip()] if new.text else []
        for number, comment in enumerate(new.comments, 1):
            path = comment.path if comment.side == "new" else old_paths.get(comment.path)
            content = await git.file_at(repo, sides[comment.side], path or comment.path)
            seen = Lines(comment.path, *sorted((comment.line, comment.end_line or comment.line)))
            if comment.side == "old":
                place = f"{_location(seen)} as it was before your change"
            elif current := await tracker.follow(head, seen):
                place = _location(current)
            else:
                place = f"{_location(seen)} as I saw it, which you have changed since"
            parts.append(f"{number}. {_with_its_lines(comment, seen, place, content)}")
        return (await self._outbox.send(session, "\n\n".join(parts))).id

    async def line_tracker(self, session: SessionRecord, target: str) -> LineTracker:
        return LineTracker(repo_of(session), await _resolve_commit(repo_of(session), target))

    async def _latest(self, session: SessionRecord) -> str:
        try:
            return (await self._work.snapshot(session)).commit
        except OutOfReach:
            if session.snapshot is None:
                raise
            return session.snapshot.commit

    async def _rebased_seen(self, session: SessionRecord, seen: str, fork: str) -> str:
        """Return the seen snapshot, plus the base commits that the agent has merged in since."""
        repo, old_fork = repo_of(session), (await self._work.standing(session, seen)).fork
        if old_fork.commit == fork:
            return seen
        merged = await merging.onto(repo, fork, seen, old_fork._replace(is_merge_base=False))
        return await merging.commit(repo, merged.tree, [seen, fork], "Seen")


async def _as_whole_file(
    repo: Path, head: str, file: shipping_responses.FileDiff
) -> shipping_responses.FileDiff:
    # The patch of a file that is added, deleted or of a new type has all of its lines already.
    is_plain = all((mode or "").startswith("100") for mode in (file["oldMode"], file["newMode"]))
    if not is_plain or file["binary"] or file["truncated"]:
        return file
    content = await git.file_at(repo, head, file["path"])
    if content is None or len(content) > _MAX_WHOLE_FILE_BYTES:
        return {**file, "patch": "", "truncated": True}
    if not file["patch"] and b"\0" in content:  # git does not look into a file that only moved.
        return {**file, "binary": True}
    return {**file, "patch": _as_one_hunk(file, git.shown(content))} if content else file


def _as_one_hunk(file: shipping_responses.FileDiff, text: str) -> str:
    """Fill the gaps around the patch's hunks with the lines of the file's new text."""
    unchanged = [f" {line}\n" for line in text.removesuffix("\n").split("\n")]
    if not text.endswith("\n"):
        unchanged[-1] += "\\ No newline at end of file\n"
    _, *fields = _HUNK_HEADER.split(file["patch"])
    parts, done = list[str](), 0
    for first, length, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        parts += [*unchanged[done : int(first) - 1], body]
        done = int(first) - 1 + int(length or 1)
    old_length = len(unchanged) - file["additions"] + file["deletions"]
    header = f"@@ -{min(old_length, 1)},{old_length} +1,{len(unchanged)} @@\n"
    return "".join([header, *parts, *unchanged[done:]])


async def _patch_file(
    repo: Path, old: str, new: str, path: str | None, *, numstat: bool = False
) -> IO[bytes]:
    with ExitStack() as on_error:
        file = on_error.enter_context(tempfile.TemporaryFile())
        await diffs.write_patch(repo, old, new, path, file, numstat=numstat)
        on_error.pop_all()
    file.seek(0)
    return file


def _seen_ref(session: SessionRecord) -> str:
    return f"refs/shepherd/seen/{session.id}"


async def _resolve_commit(repo: Path, commit: str) -> str:
    if found := await git.commit_of(repo, commit):
        return found
    raise BadInput(f"{repo} has no snapshot {commit}. Take the `head` of a fresh diff.")


def _note(session: SessionRecord, standing: BaseRelation, file_count: int) -> str | None:
    base, notes = session.own_workspace.base_branch, []
    if session.branch_note:
        notes.append(session.branch_note)
    if session.host_note and session.node:
        notes.append(f"{session.node} is out of reach, so this is the last that came from there.")
    if standing.base_is_gone:
        notes.append(f"The branch {base} is gone, so this counts from where the agent started.")
    if standing.fork.base_rewritten and session.existing_work:  # The base may only be behind.
        notes.append(f"{base} lacks commits that this work builds on. They are left out here.")
    elif standing.fork.base_rewritten:
        notes.append(f"{base} has been rewritten, so this counts from where the agent started.")
    if session.snapshot and session.snapshot.blocker:
        notes.append(f"It cannot land yet. {session.snapshot.blocker}")
    if session.snapshot and not session.snapshot.complete:
        notes.append("The workspace holds other repos, whose files are not part of this.")
    if file_count >= diffs.MAX_FILES:
        notes.append(f"Only the first {diffs.MAX_FILES} files are listed.")
    return " ".join(notes) or None


def _location(lines: Lines) -> str:
    path, first, last = lines
    return f"{path}, line {first}" if first == last else f"{path}, lines {first}-{last}"


def _with_its_lines(comment: LineComment, seen: Lines, place: str, content: bytes | None) -> str:
    _, first, last = seen
    lines = git.shown(content or b"").split("\n")
    if content is None or last > len(lines):
        raise BadInput(
            f"{comment.path} has no line {last} on the {comment.side} side. Check the comment."
        )
    shown = lines[first - 1 : last][:_MAX_QUOTED_LINES]
    quoted = [f"> {line[:_MAX_QUOTED_CHARS]}" for line in shown]
    theirs = without_mentions("\n".join([f"{place}:", *quoted]))
    return f"{theirs}\n{comment.text.strip()}"
