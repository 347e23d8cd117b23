"""A backup: one tar file of the database, `config.toml`, and the work that each repo has pinned."""

import gzip
import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from shepherd.domain.errors import BadInput, StorageFailed, ToolFailed
from shepherd.domain.session import Workspace
from shepherd.git import git, pins
from shepherd.home import Home
from shepherd.store import integrity
from shepherd.system.clock import now_ms

FORMAT = 1
DATABASE, CONFIG = "shepherd.db", "config.toml"
_MANIFEST = "backup.json"
_MEMBER = re.compile(r"backup\.json|shepherd\.db|config\.toml|repo-\d{1,9}\.pack")
_REMEDY = "Nothing was changed. Choose another backup."


class PinnedWork(msgspec.Struct):
    repo_path: str
    refs: dict[str, str]


class Manifest(msgspec.Struct):
    format: int
    made_at: int
    home: str
    repos: list[PinnedWork] = []  # Each repo's pack is named after its index in this list.
    work: str | None = None  # The folder that held new workspaces.


class _SessionWorkspace(msgspec.Struct):
    workspace: Workspace | None = None


async def make(home: Home, target: Path) -> list[str]:
    """Write a backup atomically, and return a note for each repo that had to be left out."""
    manifest, left_out = Manifest(FORMAT, now_ms(), str(home.path), work=str(home.work.path)), []
    try:
        with tempfile.TemporaryDirectory(prefix=".shepherd-", dir=target.parent) as name:
            folder = Path(name)
            _copy_database(home.database, folder / DATABASE)
            for repo, bases in _base_branches(folder / DATABASE).items():
                try:
                    refs = await _pack(Path(repo), bases, folder / _pack_name(len(manifest.repos)))
                    manifest.repos.append(PinnedWork(repo, refs))
                except ToolFailed as error:
                    left_out.append(f"The work in {repo} is left out. {error}")
            (folder / _MANIFEST).write_bytes(msgspec.json.encode(manifest))
            names = [_MANIFEST, DATABASE, *map(_pack_name, range(len(manifest.repos)))]
            with (folder / "whole").open("wb") as file:
                os.fchmod(file.fileno(), 0o600)
                with tarfile.open("", "w:gz", file, compresslevel=1, dereference=True) as tar:
                    for member in names:
                        tar.add(folder / member, member)
                    if home.config_file.is_file():
                        tar.add(home.config_file, CONFIG)
                file.flush()
                os.fsync(file.fileno())
            (folder / "whole").replace(target)
    except (OSError, sqlite3.OperationalError) as error:
        raise StorageFailed(
            f"Cannot write {target}: {getattr(error, 'strerror', None) or error}. "
            "Check the path, and the space there."
        ) from None
    return left_out


@contextmanager
def unpacked(backup: Path, home: Home) -> Iterator[tuple[Manifest, Path]]:
    """Yield a backup's checked contents, in a folder beside the database."""
    with tempfile.TemporaryDirectory(prefix=".recovering-", dir=home.path) as name:
        folder = Path(name)
        manifest = _unpack(backup, folder)
        integrity.check(folder / DATABASE, f"The database in {backup}", _REMEDY)
        yield manifest, folder


async def restore_pins(manifest: Manifest, folder: Path) -> list[str]:
    """Restore each repo's missing pins, and return any problems. Existing refs never move."""
    problems = []
    for number, work in enumerate(manifest.repos):
        repo = Path(work.repo_path)
        try:
            there = await pins.listed(repo)
            missing = {r: c for r, c in work.refs.items() if r not in there and pins.owner_of(r)}
            if missing:
                with (folder / _pack_name(number)).open("rb") as pack:
                    await git.git(repo, "index-pack", "--stdin", stdin=pack)
                whole = ("rev-list", "--quiet", "--objects", "--stdin", "--not", "--all")
                await git.git(repo, *whole, stdin=git.join_lines(missing.values()))
                orders = "".join(f"create {ref}\0{commit}\0" for ref, commit in missing.items())
                await git.git(repo, "update-ref", "-z", "--stdin", stdin=os.fsencode(orders))
        except (ToolFailed, OSError) as error:
            problems.append(
                f"The work in {repo} is not back. Clone or fetch it there, and recover again. "
                f"({error})"
            )
    return problems


def _copy_database(source: Path, copy: Path) -> None:
    """Copy in one read transaction, which is consistent and blocks no writer."""
    integrity.check(source, str(source), integrity.REMEDY, whole=False)
    with integrity.read_only(source) as live, closing(sqlite3.connect(copy)) as new:
        live.backup(new)
        new.execute("PRAGMA journal_mode = DELETE")
    integrity.check(copy, str(source), integrity.REMEDY)


def _base_branches(database: Path) -> dict[str, set[str]]:
    bases: dict[str, set[str]] = {}
    with integrity.read_only(database) as connection:
        for (record,) in connection.execute("SELECT record FROM session_records"):
            if workspace := msgspec.json.decode(record, type=_SessionWorkspace).workspace:
                bases.setdefault(workspace.repo_path, set()).add(workspace.base_branch)
    return bases


async def _pack(repo: Path, bases: set[str], pack: Path) -> dict[str, str]:
    """Pack the pinned commits, except those that a new clone gets with the base branches."""
    refs = await pins.listed(repo)
    pushed = await git.refs(repo, *(f"refs/remotes/*/{base}" for base in bases))
    revisions = git.join_lines([*refs.values(), *(f"^{commit}" for commit in pushed.values())])
    how = ("--quiet", "--revs", "--stdout")
    with pack.open("wb") as file:
        done = await git.attempt(repo, "pack-objects", *how, stdin=revisions, stdout=file)
    if done.code != 0:
        raise ToolFailed(f"git could not pack it: {done.stderr}")
    return refs


def _pack_name(number: int) -> str:
    return f"repo-{number}.pack"


def _unpack(backup: Path, folder: Path) -> Manifest:
    try:
        with gzip.open(backup) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                source = tar.extractfile(member) if member.isfile() else None
                if source and _MEMBER.fullmatch(member.name):
                    with (folder / member.name).open("wb") as file:
                        os.fchmod(file.fileno(), 0o600)
                        shutil.copyfileobj(source, file)
            while stream.read(65_536):  # gzip verifies its checksum only at the very end.
                pass
        if not all((folder / name).exists() for name in (_MANIFEST, DATABASE)):
            raise tarfile.ReadError("it holds no database of Shepherd's")
        manifest = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
    except (gzip.BadGzipFile, zlib.error, EOFError, tarfile.TarError, ValueError) as error:
        raise BadInput(f"{backup} is damaged, or is no backup: {error}. {_REMEDY}") from None
    except OSError as error:
        raise BadInput(
            f"Cannot unpack {backup}: {error.strerror}. Check the path, and the space in "
            f"{folder.parent}."
        ) from None
    if manifest.format > FORMAT:
        raise BadInput(f"{backup} was made by a newer Shepherd. Upgrade, or choose another backup.")
    return manifest
