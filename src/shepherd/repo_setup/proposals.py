"""Proposes a repo's set-up, and writes the one that the user has agreed to."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.setup_responses import SetupProposal
from shepherd.domain.text import visible, well_formed
from shepherd.git import git, worktree_include
from shepherd.repo_setup import project_kinds
from shepherd.repo_setup.schemas import RepoSetup
from shepherd.store.database import Database
from shepherd.system import typed_text
from shepherd.workspaces.repo_config import CONFIG_FILE, services_in
from shepherd.workspaces.repos import Repos
from shepherd.workspaces.schemas import RepoConfig

_RUN_TABLE = re.compile(r"\s*\[\s*run\s*]")  # A key below it would become a service.


@dataclass(eq=False)
class Proposals:
    _db: Database
    _repos: Repos

    async def propose(self, repo_path: str) -> SetupProposal:
        """The commands that the checkout's own file already has come before any guess."""
        repo, _, commit, *_ = await self._repos.base(repo_path, None)
        paths = set(git.split_paths(await git.git(repo, "ls-tree", "-rz", "--name-only", commit)))
        texts = {
            name: (await git.file_at(repo, commit, name) or b"").decode("utf-8-sig", "replace")
            for name in paths.intersection(project_kinds.MANIFESTS)
        }
        projects, known = project_kinds.detect(paths, texts), _keys_in(repo / CONFIG_FILE)
        include = [p for p in await ignored_files(repo) if project_kinds.is_local_setting(p)]
        listed = await worktree_include.listed_files(repo) if include else []
        return {
            "repoPath": str(repo),
            "kinds": [project.kind for project in projects],
            "setup": known.get("setup")
            or " && ".join(p.setup for p in projects if p.setup)
            or None,
            "test": known.get("test") or " && ".join(p.test for p in projects if p.test) or None,
            "run": None if "run" in known else next((p.run for p in projects if p.run), None),
            "include": include,
            "written": {
                "setup": known.get("setup") or None,
                "test": known.get("test") or None,
                "include": [path for path in include if path in listed],
            },
        }

    async def write(self, repo_path: str, chosen: RepoSetup) -> list[str]:
        """Add what the checkout's files lack, and return the names of those that were changed."""
        repo = await self._repos.root(repo_path)
        await require_ignored(repo, chosen.include)
        config, include = repo / CONFIG_FILE, repo / worktree_include.FILE_NAME
        known, commands = _keys_in(config), chosen.model_dump(include={"setup", "test", "run"})
        for key, command in commands.items():
            if command and known.get(key, command) != command:
                raise WrongState(f"{config} already has another `{key}`. Edit it in that file.")
        listed = await worktree_include.listed_files(repo)
        additions = {
            config: [f"{k} = {_toml(v)}" for k, v in commands.items() if v and k not in known],
            include: [_pattern(path) for path in chosen.include if path not in listed],
        }
        texts = {path: _text_of(path) for path, lines in additions.items() if lines}
        for path, text in texts.items():
            lines = text.splitlines()
            end = next((n for n, line in enumerate(lines) if _RUN_TABLE.match(line)), len(lines))
            path.write_text("\n".join([*lines[:end], *additions[path], *lines[end:], ""]), "utf-8")
        # The user has just agreed to these commands, so neither a start nor a landing asks again.
        setup, test = chosen.setup or None, chosen.test or None
        run = services_in(RepoConfig(run=chosen.run))
        for asks in {RepoAsks(setup=setup, run=run), RepoAsks(setup=setup, test=test)}:
            self._repos.consent(str(repo), asks)
        await self._db.committed()
        return [path.name for path in texts]


async def ignored_files(repo: Path) -> list[str]:
    """List the checkout's ignored files, apart from those inside ignored folders."""
    how = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = git.split_paths(await git.git(repo, "ls-files", *how))
    return [p for p in paths if not p.endswith("/") and p.isprintable() and well_formed(p) == p]


async def require_ignored(repo: Path, paths: list[str]) -> None:
    if unknown := paths and set(paths).difference(await ignored_files(repo)):
        raise BadInput(
            f"`{visible(min(unknown))}` is not an ignored file of {repo}. "
            f"For folders and patterns, edit {worktree_include.FILE_NAME} yourself."
        )


def _text_of(path: Path) -> str:
    if path.is_symlink():  # A repo could point it at any of the user's files.
        raise WrongState(f"{path} is a symbolic link. Edit the file that it leads to yourself.")
    return typed_text.decode(path.read_bytes(), str(path)) if path.exists() else ""


def _keys_in(config: Path) -> dict[str, str]:
    table = typed_text.parse_toml(_text_of(config).encode(), str(config), RepoConfig.model_fields)
    return {key: str(value) for key, value in table.items()}


def _toml(text: str) -> str:
    """A JSON string is also a TOML string, but for the delete character."""
    return json.dumps(well_formed(text), ensure_ascii=False).replace("\x7f", "\\u007f")


def _pattern(path: str) -> str:
    """Return a gitignore pattern that matches only this file."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)
