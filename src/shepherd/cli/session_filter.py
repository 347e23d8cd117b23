"""Chooses the sessions that `shepherd ls` lists."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from shepherd.cli.output import provider_of
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import BadInput
from shepherd.domain.text import suggest

LANDED = "landed"


class SessionFilter(NamedTuple):
    """A session must fit every field that is set, and any one value of that field."""

    with_archived: bool = False
    repo_paths: Sequence[str] = ()
    statuses: Sequence[str] = ()
    agents: Sequence[str] = ()
    needs_you: bool = False
    search: str = ""

    @property
    def narrows(self) -> bool:
        return bool(
            self.repo_paths or self.statuses or self.agents or self.needs_you or self.search
        )

    def fits(self, session: responses.Session, *, is_landed: bool) -> bool:
        states = {session["status"], session["reason"], *([LANDED] if is_landed else [])}
        texts = (session["name"], session["prompt"], session["branch"] or "")
        return (
            (not self.repo_paths or session["repoPath"] in self.repo_paths)
            and (not self.statuses or not states.isdisjoint(self.statuses))
            and (not self.agents or provider_of(session) in self.agents)
            and (not self.needs_you or bool(session["openRequests"]) or "blocked" in states)
            and (not self.search or any(self.search.casefold() in t.casefold() for t in texts))
        )


def checked_statuses(words: Iterable[str], *also_known: str) -> list[str]:
    """Return the statuses and reasons that the words name. `done/finished` names its reason."""
    known = dict.fromkeys((*get_args(responses.Status), *get_args(responses.Reason), *also_known))
    wanted = [part.rpartition("/")[2] for word in words for part in word.split(",")]
    for word in wanted:
        if word not in known:
            hint = suggest(word, known) or f" Use one of: {', '.join(known)}."
            raise BadInput(f"`{word}` is no status or reason.{hint}")
    return wanted


def checked_agents(client: Client, words: Iterable[str]) -> list[str]:
    """A session may have a provider that is no longer configured, so those count too."""
    wanted = [part for word in words for part in word.split(",")]
    used = set(map(provider_of, client.sessions(archived=True))) if wanted else set()
    for name in (name for name in wanted if name not in used):
        known = sorted(used | {provider["name"] for provider in client.agent_providers()})
        if name not in known:
            raise BadInput(f"There is no agent `{name}`. Choose from: {', '.join(known)}.")
    return wanted


def repo_paths(client: Client, name_or_folder: str) -> list[str]:
    """Return the repos of this name, or else the repo that this folder is in."""
    sessions = client.sessions(archived=True)
    known = {session["repoPath"] for session in sessions if session["repoPath"]}
    if named := [path for path in known if name_or_folder in (path, Path(path).name)]:
        return named
    folder = Path(name_or_folder).resolve()
    for root in (folder, *folder.parents) if folder.is_dir() else ():
        if (root / ".git").exists():
            # In an agent's workspace, it means the repo that the workspace was made from.
            origins = (s["repoPath"] for s in sessions if s["worktreePath"] == str(root))
            return [next(origins, None) or str(root)]
    hint = suggest(name_or_folder, (Path(path).name for path in known))
    raise BadInput(
        f"`{name_or_folder}` is neither a folder of a repo nor the name of a session's repo."
        f"{hint or ' See `shepherd ls --all`.'}"
    )
