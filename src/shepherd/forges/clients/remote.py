"""Fetches from and pushes to a repo's remote. It never forces a push."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from shepherd.domain.errors import ToolFailed, WrongState
from shepherd.domain.forges import ForgeUnavailable
from shepherd.domain.text import without_passwords
from shepherd.forges.clients.http import origin
from shepherd.git import git, lfs, publishing
from shepherd.system import processes

_TOKEN_VARIABLE = "SHEPHERD_FORGE_TOKEN"
# `printf` is built into the shell, so the token is on no command line.
_HELPER = (
    '!f() { if [ "$1" = get ]; then '
    f'printf "username=x-access-token\\npassword=%s\\n" "${_TOKEN_VARIABLE}"; fi; }}; f'
)
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.*)")
_MAX_OUTPUT_CHARS = 2_000


class BranchMoved(ToolFailed):
    """Someone pushed between our fetch and our push."""


class Address(NamedTuple):
    host: str
    web_origin: tuple[str, str | None, int] | None  # None over SSH.
    slug: str

    def is_on(self, forge_url: str) -> bool:
        if self.web_origin:
            return self.web_origin == origin(forge_url)
        return urlsplit(forge_url).hostname in (self.host, self.host.removeprefix("ssh."))


def parse_address(url: str) -> Address | None:
    """Parse a remote's URL. Return None unless it names an `owner/name` on a host."""
    try:
        parts, short = urlsplit(url), _SCP_LIKE.fullmatch(url)
        host, path = short.groups() if short else (parts.hostname, unquote(parts.path))
        web_origin = origin(url) if not short and parts.scheme in ("http", "https") else None
    except ValueError:
        return None
    names = path.strip("/").removesuffix(".git").split("/")[-2:]
    if not host or len(names) < 2 or not all(re.fullmatch(r"(?!\.+$)[\w.-]+", n) for n in names):
        return None
    return Address(host.lower(), web_origin, "/".join(names))


async def address_of(repo: Path, name: str) -> Address:
    url = await git.ask(repo, "remote", "get-url", "--push", "--", name)
    if url is None:
        raise WrongState(
            f"{repo} has no remote `{name}`. Add it with `git remote add`, or name another with "
            "`shepherd repo-config remote=NAME`."
        )
    if (address := parse_address(url)) is None:  # The URL is not shown: it may hold a password.
        raise WrongState(
            f"The remote `{name}` of {repo} is not on a forge. Name one that is with "
            "`shepherd repo-config remote=NAME`, or use `shepherd land`."
        )
    return address


class Remote:
    def __init__(self, repo: Path, name: str, forge_url: str, token: str | None) -> None:
        """git sends the token only to ``forge_url``'s host. With None, it logs in as usual."""
        self.repo, self.name = repo, name
        parts = urlsplit(forge_url)
        helper = f"credential.{parts.scheme}://{parts.netloc}.helper"
        # The empty value drops the user's helpers, which would write the token to disk.
        self._options = ["-c", f"{helper}=", "-c", f"{helper}={_HELPER}"] if token else []
        self._env = {_TOKEN_VARIABLE: token} if token else {}

    async def branches(self) -> set[str]:
        listed = await self._read("ls-remote", "--heads", "--", self.name)
        return {line.partition("\trefs/heads/")[2] for line in listed.splitlines()}

    async def fetch(self, branch: str) -> str:
        """Update the branch's remote-tracking ref, and return its commit."""
        return await self.fetch_ref(f"refs/heads/{branch}", f"refs/remotes/{self.name}/{branch}")

    async def fetch_ref(self, theirs: str, ours: str) -> str:
        flags = ("--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules")
        await self._read("fetch", "--quiet", *flags, "--", self.name, f"+{theirs}:{ours}")
        return await git.git(self.repo, "rev-parse", "--verify", ours)

    async def push(self, commit: str, branch: str) -> None:
        content = await publishing.lfs_content(self.repo, commit, [f"--remotes={self.name}"])
        for upload in lfs.push_arguments(self.name, content):
            if (done := await self._git(*upload)).code != 0:
                raise ToolFailed(
                    f"`{self.name}` did not take the Git LFS files, so nothing was pushed. "
                    f"Fix that and retry.\n{self._clean_output(done.stderr)}"
                )
        flags = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
        done = await self._git("push", *flags, "--", self.name, f"{commit}:refs/heads/{branch}")
        if done.code == 0:
            return
        printed = done.stdout.decode(errors="replace").splitlines()
        verdict = "".join(line.split("\t")[-1] for line in printed if line.startswith("!\t"))
        by_hook = (line for line in printed if not line.startswith(("!\t", "To ", "Done")))
        words = self._clean_output("\n".join([*by_hook, done.stderr, verdict]))
        if verdict.startswith("[rejected]"):
            raise BranchMoved(f"`{branch}` keeps moving on `{self.name}`. Try again.")
        if not verdict and re.search("^fatal: ", words, re.MULTILINE) and " 403" not in words:
            raise ForgeUnavailable(f"The push to `{self.name}` broke off. Try again.\n{words}")
        raise ToolFailed(f"The push to `{self.name}` was rejected. Fix that and retry.\n{words}")

    async def _read(self, *args: str) -> str:
        done = await self._git(*args)
        if done.code != 0:
            raise ForgeUnavailable(
                f"git could not read `{self.name}`. Check that it is up and takes your token or "
                f"key.\n{self._clean_output(done.stderr)}"
            )
        return done.stdout.decode(errors="replace")

    async def _git(self, *args: str) -> processes.Finished:
        # Without these, a forge that hangs would block the push until our timeout, minutes later.
        timeouts = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")
        return await git.attempt(self.repo, *timeouts, *self._options, *args, env=self._env)

    def _clean_output(self, output: str) -> str:
        for token in self._env.values():
            output = output.replace(token, "[token]")
        lines = (
            line.rstrip()
            for line in without_passwords(output).splitlines()
            if not line.startswith("hint:")
        )
        return "\n".join(line for line in lines if line not in ("", "remote:"))[-_MAX_OUTPUT_CHARS:]
