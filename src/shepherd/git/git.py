"""Runs git commands in a controlled environment."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from pathlib import Path
from typing import IO

from shepherd.domain.errors import BadInput, RepoGone, ToolFailed
from shepherd.system import processes

TIMEOUT_S = 600
_OBJECT = re.compile("[0-9a-f]{40,64}")
# These would redirect a command to another repo.
REPO_VARIABLES = frozenset({
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE", "GIT_PREFIX",
})  # fmt: skip
# The repo's hooks would see these secrets.
_DROPPED = REPO_VARIABLES | {"SHEPHERD_TOKEN", "SHEPHERD_GITHUB_TOKEN", "SHEPHERD_GITEA_TOKEN"}
_inherited: ContextVar[Mapping[str, str]] = ContextVar("git's variables", default=os.environ)


@contextmanager
def running_with(variables: Mapping[str, str]) -> Iterator[None]:
    """Give the git commands of this task these variables, in place of the process's own."""
    previous = _inherited.set(variables)
    try:
        yield
    finally:
        _inherited.reset(previous)


def environment() -> dict[str, str]:
    inherited = {name: value for name, value in _inherited.get().items() if name not in _DROPPED}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


async def attempt(
    folder: Path,
    *args: str,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    env: dict[str, str] | None = None,
) -> processes.Finished:
    argv, env = ["git", "-C", str(folder), *args], environment() | (env or {})
    return await processes.run(argv, env=env, stdin=stdin, stdout=stdout, timeout_s=TIMEOUT_S)


async def output(
    folder: Path, *args: str, stdin: bytes | IO[bytes] = b"", env: dict[str, str] | None = None
) -> bytes:
    """Return the command's output. If it fails, raise ToolFailed with git's error message."""
    return _checked(folder, args[0], await attempt(folder, *args, stdin=stdin, env=env))


async def git(
    folder: Path, *args: str, stdin: bytes | IO[bytes] = b"", env: dict[str, str] | None = None
) -> str:
    """Like `output`, but return text without the final newline."""
    return os.fsdecode(await output(folder, *args, stdin=stdin, env=env)).removesuffix("\n")


async def write_output(folder: Path, *args: str, stdin: bytes = b"", into: IO[bytes]) -> None:
    """Like `output`, but write to a file, for output that may not fit in memory."""
    _checked(folder, args[0], await attempt(folder, *args, stdin=stdin, stdout=into))


async def ask(folder: Path, *args: str) -> str | None:
    """Like `git`, but return None if the command fails."""
    done = await attempt(folder, *args)
    return os.fsdecode(done.stdout).removesuffix("\n") if done.code == 0 else None


def config_variables(values: Mapping[str, str]) -> dict[str, str]:
    """Return variables that set git config for one command, and keep the user's GIT_CONFIG_*."""
    first = int(_inherited.get().get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(values))}
    for number, (key, value) in enumerate(values.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def is_gone(repo: Path) -> bool:
    """Return whether a checkout was moved or deleted, or is on a disk that is not mounted."""
    return not os.path.lexists(repo / ".git")


def require_repo(repo: Path) -> None:
    if is_gone(repo):
        raise RepoGone(str(repo))


def _checked(folder: Path, command: str, done: processes.Finished) -> bytes:
    if done.code != 0:
        why = done.stderr.rstrip(".")
        raise ToolFailed(f"`git {command}` failed in {folder}: {why}. Fix that and retry.")
    return done.stdout


def shown(output: str | bytes) -> str:
    """Decode a name or content for display, escaping any bytes that are not UTF-8."""
    return os.fsencode(output).decode(errors="backslashreplace")


def split_paths(output: str) -> list[str]:
    return [path for path in output.split("\0") if path]


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def join_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


async def common_dir(repo: Path) -> Path:
    """Return the git folder that all of the repo's worktrees share."""
    return repo / await git(repo, "rev-parse", "--git-common-dir")


async def repo_root(folder: Path) -> Path:
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        raise BadInput(f"There is no folder {folder}. Give the path of a git repo.")
    done = await attempt(folder, "rev-parse", "--show-toplevel")
    if done.code == 0:
        return Path(os.fsdecode(done.stdout).removesuffix("\n"))
    if "not a git repository" in done.stderr:
        raise BadInput(
            f"{folder} is not a git repo. Choose one that is, or run `git init` and commit there."
        )
    if "must be run in a work tree" in done.stderr:
        raise BadInput(
            f"{folder} is a bare repo or a git folder, which has no files. Choose a checkout, or "
            "make one with `git worktree add`."
        )
    raise BadInput(f"git cannot work in {folder}: {done.stderr}. Choose a checked-out repo.")


async def commit_of(repo: Path, ref: str) -> str | None:
    return await ask(repo, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")


async def tree_of(repo: Path, commit: str) -> str | None:
    return await ask(repo, "rev-parse", "-q", "--verify", "--end-of-options", f"{commit}^{{tree}}")


async def is_ancestor(repo: Path, ancestor: str, commit: str) -> bool:
    """A commit counts as its own ancestor."""
    return await ask(repo, "merge-base", "--is-ancestor", ancestor, commit) is not None


async def pack(repo: Path, wanted: Sequence[str], without: Sequence[str], into: IO[bytes]) -> None:
    """Write a pack of these objects' history. Unknown commits in ``without`` are ignored."""
    asked = join_lines(filter(_OBJECT.fullmatch, without))
    answers = (await git(repo, "cat-file", "--batch-check", stdin=asked)).split("\n")
    known = (answer.split()[0] for answer in answers if " commit " in answer)
    revisions = join_lines([*wanted, *(f"^{name}" for name in known)])
    how = ("--quiet", "--revs", "--delta-base-offset", "--stdout")
    await write_output(repo, "pack-objects", *how, stdin=revisions, into=into)


def objects_in(pack: IO[bytes]) -> int:
    """Count the objects in the pack at the file's current position, without seeking."""
    return int.from_bytes(os.pread(pack.fileno(), 4, pack.tell() + 8))


async def current_branch(folder: Path) -> str | None:
    ref = await ask(folder, "symbolic-ref", "-q", "HEAD")
    return ref.removeprefix("refs/heads/") if ref else None


async def branches(repo: Path) -> list[str]:
    """List the local branches, most recently committed first."""
    newest_first = await refs(repo, "--sort=-committerdate", "refs/heads")
    return [ref.removeprefix("refs/heads/") for ref in newest_first]


async def refs(repo: Path, *selection: str) -> dict[str, str]:
    """Map the refs that these arguments of `git for-each-ref` select to their objects."""
    listed = await git(repo, "for-each-ref", "--format=%(refname) %(objectname)", *selection)
    return dict(line.split(" ") for line in listed.split("\n") if line)


async def file_at(repo: Path, commit: str, path: str) -> bytes | None:
    done = await attempt(repo, "cat-file", "blob", f"{commit}:{path}")
    return done.stdout if done.code == 0 else None


async def start_of_blob(repo: Path, blob: str, size: int) -> bytes:
    argv = ["/bin/sh", "-c", f'git cat-file blob "$0" | head -c {size}', blob]
    return (await processes.run(argv, env=environment(), cwd=repo, timeout_s=TIMEOUT_S)).stdout


async def object_sizes(repo: Path, names: Iterable[str]) -> dict[str, int]:
    """Return each object's size in bytes. Missing ones are left out."""
    if not (asked := join_lines(names)):
        return {}
    listed = await git(repo, "cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked)
    pairs = (line.split(" ") for line in listed.split("\n"))
    return {name: int(size) for name, size in pairs if size.isdigit()}


async def read_objects(
    repo: Path, names: Iterable[str], max_bytes: int | None = None
) -> dict[str, bytes]:
    """Return each object's content, in the order given. Larger and missing ones are left out."""
    sizes = await object_sizes(repo, names)
    sizes = {name: size for name, size in sizes.items() if max_bytes is None or size <= max_bytes}
    if not sizes:
        return {}
    printed, found = BytesIO(await output(repo, "cat-file", "--batch", stdin=join_lines(sizes))), {}
    for name, size in sizes.items():
        printed.readline()
        found[name] = printed.read(size + 1)[:-1]
    return found
