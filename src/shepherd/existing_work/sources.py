"""Resolves a branch or a pull request to its commit and its base, fetching them if needed."""

import re
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from shepherd.domain import existing_work as rules
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.existing_work import Distrust, SourcePull
from shepherd.domain.forges import ForgeRefused, ForgeRepo, ForgeUnavailable
from shepherd.domain.names import BRANCH_PREFIX
from shepherd.domain.responses import OpenPullRequest, SandboxProfile
from shepherd.domain.text import counted, one_line, suggest, well_formed
from shepherd.existing_work import bases
from shepherd.forges.clients.remote import Remote
from shepherd.forges.registry import Forges
from shepherd.git import git
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.work import scratch
from shepherd.workspaces.repo_config import DEFAULTS, LOOSEST_FIRST
from shepherd.workspaces.repos import Repos

_MAX_LISTED_PULLS = 100
_PULL_NUMBER = re.compile(r"#?([1-9][0-9]{0,9})")
_PULL_PATH = re.compile(r"/([^/]+/[^/]+)/pulls?/([1-9][0-9]{0,9})(?:/|$)")


class Source(NamedTuple):
    commit: str
    base: str
    forked_at: str
    branch: str | None = None
    pull: SourcePull | None = None
    distrust: Distrust | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_other_work(self) -> bool:
        """It is a branch or a pull request, and not the base itself."""
        return bool(self.branch or self.pull)

    @property
    def label(self) -> str:
        return f"#{self.pull.number}" if self.pull else self.branch or self.base


class _Branch(NamedTuple):
    name: str  # Without the name of its remote.
    commit: str
    remote: str | None = None
    note: str | None = None


@dataclass(eq=False)
class Sources:
    _registry: SessionRegistry
    _repos: Repos
    _forges: Forges

    async def branch(self, repo_path: str, name: str, base: str | None) -> Source:
        repo = await self._repos.root(repo_path)
        remote = self._remote_name(repo)
        found = await self._find_branch(repo, name)
        label = f"{found.remote}/{found.name}" if found.remote else found.name
        base = base or await bases.closest(repo, remote, found.name, found.commit)
        if base == label:
            raise BadInput(f"{label} cannot be its own base. Use only `--base {label}`.")
        source = await self._on_base(repo_path, Source(found.commit, base, "", branch=label))
        return source._replace(
            distrust=await self._distrust(repo, source),
            notes=(*filter(None, [found.note]), *source.notes),
        )

    async def pull(self, repo_path: str, wanted: int | str, base: str | None) -> Source:
        repo = await self._repos.root(repo_path)
        place = await self._forges.place(repo)
        number = pull_number(str(wanted), self._forges.host(place), place)
        try:
            pull = await self._forges.at(place).pull(number)
        except ForgeRefused as refusal:
            if refusal.code != 404:
                raise
            raise BadInput(
                f"{place.slug} has no pull request #{number}, or your token cannot read it. "
                "Check the number."
            ) from None
        if pull.state == "merged":
            raise WrongState(f"#{number} is merged. Start from {pull.base_branch} instead.")
        await _check_name(repo, pull.base_branch)
        # No ref keeps the commits until the session or task does. git keeps new objects for weeks.
        ref = f"refs/shepherd/fetched/{scratch.PREFIX}{uuid.uuid4()}"
        async with self._forges.remote(repo, place) as remote:
            await remote.fetch(pull.base_branch)
            try:
                commit = await remote.fetch_ref(f"refs/pull/{number}/head", ref)
            finally:
                await git.attempt(repo, "update-ref", "-d", ref)
        own_base = await bases.local_or_remote(repo, place.remote, pull.base_branch)
        if base and base.removeprefix(f"{place.remote}/") != pull.base_branch:
            raise BadInput(f"The base of #{number} is {pull.base_branch}. Leave out `--base`.")
        about = SourcePull(
            place=place, number=number, url=pull.url, title=one_line(pull.title), branch=pull.branch
        )
        source = Source(commit, base or own_base or pull.base_branch, "", pull=about)
        source = await self._on_base(repo_path, source)
        return source._replace(distrust=rules.distrust_of_pull(about))

    async def remote_branches(self, repo_path: str) -> list[str]:
        """Ask the repo's remote. For others, or if it is out of reach, use the last fetch."""
        repo = await self._repos.root(repo_path)
        remote, fetched = self._remote_name(repo), await git.refs(repo, "refs/remotes")
        names = {ref.removeprefix("refs/remotes/") for ref in fetched if not ref.endswith("/HEAD")}
        if remote in (await git.git(repo, "remote")).split("\n"):
            with suppress(ForgeUnavailable):
                async with self._remote(repo, remote) as there:
                    listed = {f"{remote}/{name}" for name in await there.branches()}
                names = listed | {name for name in names if not name.startswith(f"{remote}/")}
        return sorted(name for name in names if well_formed(name) == name)

    async def open_pulls(self, repo_path: str) -> list[OpenPullRequest]:
        forge = self._forges.at(await self._forges.place(await self._repos.root(repo_path)))
        return [
            {
                "number": pull.number,
                "url": pull.url,
                "title": one_line(pull.title),
                "isFromFork": pull.branch is None,
            }
            for pull in await forge.open_pulls(_MAX_LISTED_PULLS)
        ]

    async def _on_base(self, repo_path: str, source: Source) -> Source:
        base = await self._repos.base(repo_path, source.base)
        repo, remote, notes = base.repo, self._remote_name(base.repo), []
        forked_at = await bases.fork_point(repo, remote, base.branch, source.commit, source.label)
        if forked_at == source.commit:
            notes.append(f"{source.label} has no commits that {base.branch} lacks.")
        if not await git.commit_of(repo, f"refs/heads/{base.branch}"):
            notes.append(
                f"{base.branch} is not a local branch, so landing needs `shepherd land --onto`."
            )
        elif not await git.is_ancestor(repo, forked_at, base.commit):
            notes.append(
                f"Your {base.branch} lacks commits that {source.label} builds on. They stay out of "
                "the diff and of a landing, so pull before you land."
            )
        return source._replace(forked_at=forked_at, notes=tuple(notes))

    async def _find_branch(self, repo: Path, name: str) -> _Branch:
        await _check_name(repo, name)
        if commit := await git.commit_of(repo, f"refs/heads/{name}"):
            behind = await git.ask(repo, "rev-list", "--count", f"{commit}..{name}@{{u}}", "--")
            count = int(behind or 0)
            note = f"Your {name} is {counted(count, 'commit')} behind its remote."
            return _Branch(name, commit, note=note if count else None)
        remotes, remote = (await git.git(repo, "remote")).split("\n"), self._remote_name(repo)
        remote = next((each for each in remotes if name.startswith(f"{each}/")), remote)
        short, known = name.removeprefix(f"{remote}/"), await git.branches(repo)
        if remote in remotes:
            try:
                async with self._remote(repo, remote) as there:
                    if short in (listed := await there.branches()):
                        commit = await there.fetch(short)
                        # Otherwise newer commits of its base would count as the branch's own.
                        for base in listed.intersection(await bases.main_branches(repo, remote)):
                            await there.fetch(base)
                        return _Branch(short, commit, remote)
                    known += listed
            except ForgeUnavailable:
                if not (commit := await git.commit_of(repo, f"refs/remotes/{remote}/{short}")):
                    raise
                note = f"`{remote}` is out of reach, so this is {short} as you last fetched it."
                return _Branch(short, commit, remote, note)
        hint = suggest(short, known) or " Check its name with `git branch --all`."
        where = f"Neither {repo} nor `{remote}` has a" if remote in remotes else f"{repo} has no"
        raise BadInput(f"{where} branch `{short}`.{hint}")

    async def _distrust(self, repo: Path, source: Source) -> Distrust | None:
        name, new = source.label, (source.commit, f"^{source.forked_at}")
        commits = set((await git.git(repo, "rev-list", *new, "--")).split())
        if profiles := await self._sandboxes_that_wrote(repo, name, commits):
            strictest = max(profiles, key=LOOSEST_FIRST.index)
            return Distrust(f"{name} has commits of a sandboxed agent", strictest)
        how = ("--no-show-signature", "--no-mailmap", "--format=%ae%n%ce")
        authors = (await git.git(repo, "log", *how, *new, "--")).splitlines()
        holders = await git.refs(repo, f"--contains={source.commit}", "refs/heads")
        user = await git.ask(repo, "config", "user.email")
        return rules.distrust_of_branch(name, set(authors), user, is_local=bool(holders))

    async def _sandboxes_that_wrote(
        self, repo: Path, branch: str, commits: set[str]
    ) -> set[SandboxProfile]:
        """An agent commits in the user's name, so its commits are found through its session."""
        found: set[SandboxProfile] = set()
        is_known = False
        for session in list(self._registry.sessions.values()):
            if (workspace := session.workspace) and workspace.repo_path == str(repo):
                is_known |= workspace.branch == branch
                if session.sandboxed and workspace.branch_at not in (None, workspace.base_commit):
                    own = f"{workspace.base_commit}..{workspace.branch_at}"
                    if commits.intersection((await git.ask(repo, "rev-list", own) or "").split()):
                        found.add(session.sandbox_profile)
        if commits and branch.startswith(BRANCH_PREFIX) and not is_known:
            found.add("standard")  # Its session has been removed, and may have been sandboxed.
        return found

    @asynccontextmanager
    async def _remote(self, repo: Path, name: str) -> AsyncIterator[Remote]:
        """Use the forge's token if there is one, and otherwise git's own credentials."""
        async with AsyncExitStack() as stack:
            remote = Remote(repo, name, "", None)
            with suppress(WrongState):
                if (place := await self._forges.place(repo)).remote == name:
                    remote = await stack.enter_async_context(self._forges.remote(repo, place))
            yield remote

    def _remote_name(self, repo: Path) -> str:
        return str(self._repos.own_config(repo).remote or DEFAULTS["remote"])


def pull_number(wanted: str, host: str, place: ForgeRepo) -> int:
    """Read a pull request's number, or its URL, which must be of this repo."""
    if found := _PULL_NUMBER.fullmatch(wanted.strip()):
        return int(found[1])
    with suppress(ValueError):
        url = urlsplit(wanted.strip())
        if url.netloc and (found := _PULL_PATH.search(url.path)):
            if (url.netloc.lower(), found[1].casefold()) == (host, place.slug.casefold()):
                return int(found[2])
            raise BadInput(
                f"That pull request is not of {place.slug} on {host}, which is the remote "
                f"`{place.remote}`. Choose its remote with `shepherd repo-config remote=NAME`."
            )
    raise BadInput(f"`{one_line(wanted)}` is not a pull request. Give its number or its URL.")


async def _check_name(repo: Path, name: str) -> None:
    """The name goes into a refspec, where `:` and `*` have a meaning."""
    is_valid = well_formed(name) == name and not name.startswith("-")
    if not is_valid or await git.ask(repo, "check-ref-format", f"refs/heads/{name}") is None:
        raise BadInput(f"`{one_line(name)}` is not a branch's name. See `git branch --all`.")
