"""Chooses the host files that a sandbox can see: mainly the system and the user's toolchains."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
# These folders often contain repos and keys.
_PRIVATE_FOLDERS = ("/usr/src", "/usr/local/src", "/etc/nomad.d")
# Version managers' folders, relative to the home folder. For those that also store credentials,
# only `bin` is listed.
TOOLCHAINS = (
    ".nvm", ".pyenv", ".rustup", ".cargo/bin", ".rbenv", ".asdf", ".volta", ".bun/bin",
    ".deno/bin", ".sdkman/candidates", ".local/share/fnm", ".local/share/mise/installs",
    ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs",
)  # fmt: skip
_BESIDE_BIN = ("bin", "lib", "lib64", "libexec", "include", "pkg", "pyvenv.cfg")
_PROGRAMS = (
    "git", "git-lfs", "node", "npm", "npx", "python", "python3", "pip", "uv", "cargo", "go", "bash",
    "pre-commit", "prek", "lefthook",
)  # fmt: skip
_MAX_LINKS = 40


class Mounts:
    """Each path is mounted at the same path in the sandbox, and is read-only by default."""

    def __init__(self, home: Path, *state: Path) -> None:
        self._home, self._state = home.resolve(), state
        self._mounts: dict[Path, tuple[str, ...]] = {}
        self._replaced: dict[Path, Path] = {}
        self._hidden = [self._home, *state, *map(Path, _PRIVATE_FOLDERS)]

    def add_system(self) -> None:
        for path in (*_SYSTEM, "/etc/resolv.conf", "/sys/devices/system/cpu"):
            self.read_only(Path(path))
        if os.geteuid() == 0:  # The agent would own root's private files, and could read them.
            self._hidden += _private_files(Path("/etc"))

    def add_toolchains(self, env: Mapping[str, str]) -> None:
        for name in TOOLCHAINS:
            self.found(self._home / name)
        folders = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep)]
        for folder in filter(Path.is_absolute, folders):
            self._add_bin(folder)
        for name in _PROGRAMS:
            if program := shutil.which(name, path=env.get("PATH", "")):
                self.add_program(Path(program))

    def add_program(self, program: Path) -> None:
        """Add a program, the links that lead to it, and what was installed along with it."""
        real = program.resolve()
        packages = [folder for folder in real.parents if folder.name == "node_modules"]
        if packages:
            self.found(packages[-1])
        elif real.parent.name == "bin":
            self._add_bin(real.parent)
        self.found(program)

    def found(self, path: Path) -> None:
        """Mount an automatically discovered path, unless that would expose private files."""
        real = Path(os.path.realpath(path))
        covers_private = any(folder.is_relative_to(real) for folder in (self._home, *self._state))
        if not covers_private and not any(map(real.is_relative_to, self._state)):
            self.read_only(path)

    def read_only(self, path: Path) -> None:
        self._bind("--ro-bind", path)

    def read_only_at(self, source: Path, path: Path) -> None:
        """Mount a folder read-only at a different path."""
        if source.is_dir():
            self._mounts[path] = ("--ro-bind", str(source.resolve()))

    def writable(self, path: Path) -> None:
        self._bind("--bind", path)

    def hide(self, path: Path) -> None:
        """Mask a path, in case it lies within a mounted folder."""
        self._hidden.append(path)

    def replace(self, path: Path, stand_in: Path) -> None:
        """Show another file in place of one that lies within a mounted folder."""
        self._replaced[path] = stand_in

    def arguments(self) -> list[str]:
        """Return bubblewrap's arguments, with each folder before its contents."""
        planned = dict(self._mounts)
        for path in self._hidden:
            if path not in planned and path.exists():
                blank = ("--tmpfs",) if path.is_dir() else ("--ro-bind", os.devnull)
                planned[path] = ("hide", *blank)
        for path, stand_in in self._replaced.items():
            planned[path] = ("hide", "--ro-bind", str(stand_in))
        shown: dict[Path, str] = {}
        arguments: list[str] = []
        for path in sorted(planned, key=lambda path: path.parts):
            how, *rest = planned[path]
            around = next((shown[folder] for folder in path.parents if folder in shown), "hide")
            if how == around or (how == "--symlink" and around != "hide"):
                continue  # The mount of a parent folder already has this effect.
            shown[path] = how
            arguments += [*rest, str(path)] if how == "hide" else [how, *rest, str(path)]
        return arguments

    def _add_bin(self, folder: Path) -> None:
        self.found(folder)
        prefix = Path(os.path.realpath(folder)).parent
        brew = ("Cellar", "opt") if os.path.isdir(prefix / "Cellar") else ()  # noqa: PTH112
        is_project = os.path.lexists(prefix / ".git") and not brew
        if folder.name == "bin" and prefix != self._home and not is_project:
            for name in (*_BESIDE_BIN, *brew):
                self.found(prefix / name)

    def _bind(self, how: str, path: Path) -> None:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises where access is denied.
            return
        for link in _symlinks_in(path):
            self._mounts.setdefault(link, ("--symlink", str(link.readlink())))
        real = path.resolve()
        if how == "--bind" or real not in self._mounts:
            self._mounts[real] = (how, str(real))


def _symlinks_in(path: Path) -> Iterator[Path]:
    done, left = Path("/"), list(path.parts[1:])
    for _ in range(_MAX_LINKS):
        while left and not (done / left[0]).is_symlink():
            done = done.parent if left[0] == ".." else done / left[0]
            del left[0]
        if not left:
            return
        yield (link := done / left.pop(0))
        target = link.readlink()
        left = [*target.parts[target.is_absolute() :], *left]
        done = Path("/") if target.is_absolute() else done


def _private_files(folder: Path) -> Iterable[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield Path(entry.path)
            elif entry.is_dir():
                yield from _private_files(Path(entry.path))
