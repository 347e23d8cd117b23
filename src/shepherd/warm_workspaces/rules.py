"""Decides which session a warm workspace fits, and when its `setup` must run again."""

import hashlib
import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line, plain_output
from shepherd.domain.tokens import redact

SETUP_TIMEOUT_S = 1_800
MAX_KINDS = 3  # How many fingerprints of one repo are kept warm.
_UNUSED_KIND_MS = 86_400_000
_MANIFESTS = (
    "*.lock", "*.lockb", "*.lockfile", "*-lock.*", "npm-shrinkwrap.json", "package.json",
    "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", ".nvmrc", "pyproject.toml", "setup.py",
    "setup.cfg", "*requirements*.txt", "constraints*.txt", "Pipfile", "environment.y*ml",
    ".python-version", "Cargo.toml", "rust-toolchain*", "go.mod", "go.sum", "go.work", "Gemfile",
    "*.gemspec", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "mix.exs",
    "Makefile", "CMakeLists.txt", ".tool-versions", "mise.toml", ".gitmodules",
)  # fmt: skip
# These differ between two terminals in the same project.
_OF_THE_TERMINAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|COLORTERM|XDG_SESSION_\w+"
    r"|(I?TERM|SSH_|VSCODE_|KITTY_|WEZTERM_|ALACRITTY_|GNOME_TERMINAL_)\w*"
)


def fingerprint(session: SessionRecord, env: Mapping[str, str]) -> str:
    """Hash what a session and a warm workspace must have in common."""
    workspace, setup = session.own_workspace, session.setup or session.done_setup
    variables = {name: value for name, value in env.items() if not _OF_THE_TERMINAL.fullmatch(name)}
    parts = [workspace.repo_path, workspace.base_branch, session.sandbox_profile, setup, variables]
    text = json.dumps([*parts, sorted(session.allowed_hosts)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def latest_kinds(
    sessions: Iterable[SessionRecord], kind_of: Callable[[SessionRecord], str], now: int
) -> list[SessionRecord]:
    """Return the newest session of each kind to keep warm. The newest of all never expires."""
    kinds: dict[str, SessionRecord] = {}
    for session in sorted(sessions, key=lambda session: -session.created_at):
        if not kinds or now - session.created_at < _UNUSED_KIND_MS:
            kinds.setdefault(kind_of(session), session)
    return list(kinds.values())[:MAX_KINDS]


def files_named_in(command: str) -> set[PurePosixPath]:
    """Return each word of a shell command, as a path."""
    with suppress(ValueError):
        return set(map(PurePosixPath, shlex.shlex(command, posix=True, punctuation_chars=True)))
    return set()


def setup_inputs(changed: Iterable[str], setup: str) -> list[str]:
    """Return the changed files that are lock files or manifests, or that the command names."""
    named = files_named_in(setup)
    return [
        str(path)
        for path in map(PurePosixPath, changed)
        if path in named or any(fnmatchcase(path.name, pattern) for pattern in _MANIFESTS)
    ]


def setup_failure(code: int | None, output: bytes, operator_token: str | None = None) -> str:
    outcome = "timed out" if code is None else f"failed with exit code {code}"
    lines = plain_output(redact(output, operator_token)).splitlines()
    last = one_line(" ".join(lines[-3:]), 300) or "nothing"
    return f"`setup` {outcome}. Its last output was: {last}"
