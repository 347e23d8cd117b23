"""Finds a repo and its base branch, and resolves its defaults and the user's consent."""

import asyncio
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from pydantic import ValidationError

from shepherd.domain import responses
from shepherd.domain.errors import BadInput, Forbidden
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.setup_responses import EffectiveValue
from shepherd.domain.text import suggest, well_formed
from shepherd.domain.validation import broken_rule
from shepherd.git import git
from shepherd.home import Home
from shepherd.providers import registry as providers
from shepherd.settings import Settings
from shepherd.store import repos, sessions
from shepherd.store.database import Database
from shepherd.system.typed_text import parse_toml
from shepherd.workspaces import repo_config
from shepherd.workspaces.repo_config import CONFIG_FILE, LandingRules, Policy
from shepherd.workspaces.schemas import USER_ONLY_KEYS, RepoConfig


class Base(NamedTuple):
    repo: Path
    branch: str
    commit: str
    subfolder: str = ""  # The folder that was named, relative to the top of its checkout.
    missing_subfolder: str = ""  # The same, if the commit has no such folder.


class _Location(NamedTuple):
    checkout: Path
    repo: Path  # The repo to record for that checkout.
    folder: Path


@dataclass(eq=False)
class Repos:
    _db: Database
    _home: Home
    _settings: Settings
    consents_given: int = 0  # Counts them, so that what waits for one can notice.

    async def root(self, repo_path: str) -> Path:
        return (await self._locate(repo_path)).repo

    async def checkout(self, repo_path: str) -> Path:
        """Like `root`, but for a folder in a session's worktree, return that worktree."""
        return (await self._locate(repo_path)).checkout

    async def base(self, repo_path: str, branch: str | None, files: str | None = None) -> Base:
        """``files`` is the commit that the workspace starts with, if that is not the base's."""
        checkout, repo, folder = await self._locate(repo_path)
        if branch is None:
            commit = await git.commit_of(checkout, "HEAD")
            branch = await git.current_branch(checkout) or commit
        else:
            commit = await git.commit_of(repo, f"refs/heads/{branch}")
            commit = commit or await git.commit_of(checkout, branch)
        if commit and branch:
            if well_formed(branch) != branch:
                raise BadInput(f"The branch name {branch} is not UTF-8. Rename the branch.")
            return await _with_subfolder(Base(repo, branch, commit), checkout, folder, files)
        known = await git.branches(repo)
        if not known:
            raise BadInput(
                f"{repo} has no commits, so there is nothing to branch from. Make a first commit "
                "(`git commit --allow-empty -m init` will do), then try again."
            )
        hint = suggest(branch or "", known) or f" Choose one such as: {', '.join(known[:5])}."
        raise BadInput(f"{repo} has no branch `{branch}` with a commit.{hint}")

    async def branches(self, repo_path: str) -> responses.Branches:
        checkout, repo, _ = await self._locate(repo_path)
        current, branches = await git.current_branch(checkout), await git.branches(repo)
        # JSON cannot encode names that are not valid UTF-8.
        usable = [name for name in branches if well_formed(name) == name]
        return {"path": str(repo), "current": current and well_formed(current), "branches": usable}

    def own_config(self, repo: Path) -> RepoConfig:
        return RepoConfig.model_validate(repos.config(self._db, str(repo)))

    async def save_own_config(self, repo: Path, config: RepoConfig) -> None:
        repos.save_config(self._db, str(repo), config.model_dump(exclude_none=True))
        await self._db.committed()

    async def update_own_config(self, repo: Path, changes: RepoConfig) -> RepoConfig:
        """Change only the keys that were given, and return all of the values."""
        config = self.own_config(repo).model_copy(update=changes.model_dump(exclude_unset=True))
        await self.save_own_config(repo, config)
        return config

    async def effective_config(self, base: Base) -> list[EffectiveValue]:
        """List every key, with the value that a new session would get and where that is set."""
        profile = self._settings.sandbox_default_profile
        defaults = repo_config.DEFAULTS | {"sandbox_profile": profile}
        rows = {
            key: EffectiveValue(key=key, value=defaults.get(key), source="default")
            for key in RepoConfig.model_fields
        }
        for key, value in (await read_config(base)).model_dump(exclude_none=True).items():
            rows[key] = EffectiveValue(key=key, value=value, source="file")
        for key, value in self.own_config(base.repo).model_dump(exclude_none=True).items():
            rows[key] = EffectiveValue(key=key, value=value, source="yours")
        return sorted(rows.values(), key=lambda row: (row["source"] == "default", row["key"]))

    async def policy(self, base: Base, choices: RepoConfig) -> Policy:
        """Resolve a session's policy, reading the file from the base commit, never a workspace."""
        own, file = self.own_config(base.repo), await read_config(base)
        repos_agent = own.agent or file.agent
        file = repo_config.for_agent(file, file.agent, choices.agent or repos_agent)
        own = repo_config.for_agent(own, repos_agent, choices.agent)
        chosen = own.overridden_by(choices)
        if choices.allowed_hosts:
            chosen.allowed_hosts = [*(own.allowed_hosts or ()), *choices.allowed_hosts]
        chose_mode = choices.permission_mode is not None
        default = self._settings.sandbox_default_profile
        return repo_config.resolve_policy(chosen, file, default, session_chose_mode=chose_mode)

    async def landing_rules(self, base: Base, session: SessionRecord) -> LandingRules:
        """Read the rules from the current base, so that work cannot change how it is tested."""
        own = self.own_config(base.repo)
        rules = repo_config.landing_rules(own, await read_config(base), session)
        agreed = rules.asks and self.has_consent(str(base.repo), rules.asks)
        return rules._replace(asks=None) if agreed else rules

    def has_consent(self, repo_path: str, asks: RepoAsks) -> bool:
        return all(repos.has_consent(self._db, repo_path, part) for part in asks.parts())

    def consent(self, repo_path: str, asks: RepoAsks) -> None:
        self.consents_given += 1
        for part in asks.parts():
            repos.save_consent(self._db, repo_path, part)

    async def _locate(self, repo_path: str) -> _Location:
        try:
            folder = Path(repo_path).expanduser()
        except RuntimeError:
            raise BadInput(
                f"{repo_path} names a user who does not exist. Give the whole path."
            ) from None
        if not folder.is_absolute():
            raise BadInput(f"`{repo_path}` is a relative path. Give the repo's whole path.")
        folder = Path(os.path.realpath(folder))
        work = self._home.work_of(str(folder))
        if folder.is_relative_to(work.sandboxes) or folder.is_relative_to(work.trash):
            raise Forbidden(
                f"{folder} may be a sandboxed agent's copy, where git would run what the agent "
                "has planted. Choose the repo itself."
            )
        if not folder.is_relative_to(work.workspaces):
            self._check_allowed(folder)
        checkout = repo = await git.repo_root(folder)
        # A session's worktree is removed on archiving, so record its main repo instead.
        if checkout.is_relative_to(work.workspaces):
            listing = await git.git(checkout, "worktree", "list", "--porcelain")
            repo = Path(listing.split("\n")[0].removeprefix("worktree "))
            if git.is_gone(repo):  # git names only its own folder, as for a submodule.
                known = (session.workspace for session in sessions.load_all(self._db))
                repo = next(
                    (Path(w.repo_path) for w in known if w and w.path == str(checkout)), repo
                )
        if well_formed(str(repo)) != str(repo):
            raise BadInput(f"The path {repo} is not UTF-8. Rename that folder.")
        self._check_allowed(repo)
        return _Location(checkout, repo, folder)

    def _check_allowed(self, folder: Path) -> None:
        if (root := self._settings.repo_root) and not folder.is_relative_to(root):
            raise Forbidden(
                f"{folder} is not below {root}. Choose a repo there, or change SHEPHERD_REPO_ROOT."
            )


def recent(records: Iterable[SessionRecord]) -> list[responses.Repo]:
    """List the repos that sessions were started in and that still exist, the latest first."""
    used = {Path(s.workspace.repo_path): s.created_at for s in records if s.workspace}
    latest = sorted(used.items(), key=lambda item: -item[1])
    return [{"path": str(p), "name": p.name, "lastUsedAt": at} for p, at in latest if p.is_dir()]


async def with_agent_files(policy: Policy, repo: Path, files: str, subfolder: str) -> Policy:
    """Also ask about what the agent's CLI would load from the commit ``files``, unless confined."""
    config, asks = policy.config, policy.asks or RepoAsks()
    if config.agent not in providers.BUILT_IN:
        return policy
    if "trusted" not in (config.sandbox_profile, asks.sandbox_profile):
        return policy
    names = providers.named(config.agent).conventions.repo_files
    folders = [Path(subfolder), *Path(subfolder).parents]
    paths = [str(folder / name) for folder in folders for name in names]
    found = await asyncio.gather(
        *(git.ask(repo, "rev-parse", "--verify", "--quiet", f"{files}:{path}") for path in paths)
    )
    listed = tuple(
        (path, found_id) for path, found_id in zip(paths, found, strict=True) if found_id
    )
    return Policy(config, replace(asks, agent_files=listed)) if listed else policy


async def _with_subfolder(base: Base, checkout: Path, folder: Path, files: str | None) -> Base:
    if folder == checkout:
        return base
    prefix = (await git.git(folder, "rev-parse", "--show-prefix")).removesuffix("/")
    kind = await git.ask(base.repo, "cat-file", "-t", f"{files or base.commit}:{prefix}")
    if kind == "tree" and well_formed(prefix) == prefix:
        return base._replace(subfolder=prefix)
    return base._replace(missing_subfolder=well_formed(prefix))


async def read_config(base: Base) -> RepoConfig:
    where = f"{CONFIG_FILE} on `{base.branch}` of {base.repo}"
    data = await git.file_at(base.repo, base.commit, CONFIG_FILE)
    table = parse_toml(data or b"", where, RepoConfig.model_fields)
    if key := next((key for key in USER_ONLY_KEYS if key in table), None):
        raise BadInput(
            f"`{key}` in {where} is yours alone to set. Take it out and commit, "
            f"and use `shepherd repo-config {key}=…`."
        )
    try:
        return RepoConfig.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(
            f"`{problem['loc'][0]}` in {where} is not valid: {broken_rule(problem)}. Commit a fix."
        ) from None
