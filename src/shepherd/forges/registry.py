"""Finds the forge that hosts a repo, and the authors whom the user trusts there."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from shepherd.domain import untrusted
from shepherd.domain.errors import WrongState
from shepherd.domain.forges import ForgeRepo
from shepherd.domain.shipping_responses import ForgeKind
from shepherd.domain.text import well_formed
from shepherd.domain.tokens import redact
from shepherd.forges.clients import gitea, github
from shepherd.forges.clients.forge import Forge
from shepherd.forges.clients.http import Api
from shepherd.forges.clients.remote import Remote, address_of
from shepherd.settings import Settings
from shepherd.workspaces.repo_config import DEFAULTS
from shepherd.workspaces.repos import Repos


@dataclass(eq=False)
class Forges:
    """A token is only ever sent to the URL in the settings, never to one that a remote names."""

    _repos: Repos
    _settings: Settings
    _operator_token: str | None

    def __post_init__(self) -> None:
        self._urls: dict[ForgeKind, str | None] = {
            "gitea": self._settings.gitea_url,
            "github": self._settings.github_url,
        }
        self._apis: dict[ForgeKind, Api] = {}
        self._fetching: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def place(self, repo: Path) -> ForgeRepo:
        own = self._repos.own_config(repo)
        remote = own.remote or DEFAULTS["remote"]
        address = await address_of(repo, remote)
        fitting = (kind for kind, url in self._urls.items() if url and address.is_on(url))
        if (kind := own.forge or next(fitting, None)) is None:
            raise WrongState(
                f"The remote `{remote}` is on {address.host}, which is no known forge. "
                "Set SHEPHERD_GITEA_URL or SHEPHERD_GITHUB_URL; for an SSH alias, run "
                "`shepherd repo-config forge=github` or `forge=gitea`."
            )
        return ForgeRepo(kind, address.slug, remote)

    def at(self, place: ForgeRepo) -> Forge:
        kind = github.GitHub if place.kind == "github" else gitea.Gitea
        return kind(self._api(place.kind), place.slug)

    def host(self, place: ForgeRepo) -> str:
        return urlsplit(self._url(place.kind)).netloc.lower()

    @asynccontextmanager
    async def remote(self, repo: Path, place: ForgeRepo) -> AsyncIterator[Remote]:
        """Yield the remote under a lock, because concurrent fetches fail on git's ref lock."""
        url, address = self._url(place.kind), await address_of(repo, place.remote)
        token = await self._api(place.kind).token()
        over_the_web = address.web_origin and address.is_on(url)
        async with self._fetching[repo]:
            yield Remote(repo, place.remote, url, token if over_the_web else None)

    async def trusted(
        self, repo: Path, place: ForgeRepo, authors: set[str], *, writers_too: bool
    ) -> set[str]:
        """Return the trusted authors: those in `intake_authors`.

        Authors with write access also count if that is unset, or if ``writers_too`` is true.
        """
        listed = self._repos.own_config(repo).intake_authors
        names = {name.strip().removeprefix("@").casefold() for name in listed or ()}
        found, forge = {author for author in authors if author.casefold() in names}, self.at(place)
        if listed is None or writers_too:
            found |= {author for author in authors - found if await forge.may_write(author)}
        return found

    def for_agent(self, text: str, max_chars: int) -> str:
        """Mark text from a forge as untrusted, and redact any Shepherd token pasted into it."""
        blanked = redact(well_formed(text).encode(), self._operator_token).decode()
        return untrusted.marked(blanked, max_chars)

    async def close(self) -> None:
        for api in self._apis.values():
            await api.close()

    def _url(self, kind: ForgeKind) -> str:
        if url := self._urls[kind]:
            return url
        raise WrongState(f"Set SHEPHERD_{kind.upper()}_URL to the forge's address, and restart.")

    def _api(self, kind: ForgeKind) -> Api:
        if kind not in self._apis:
            settings, connect = self._settings, (github if kind == "github" else gitea).connect
            secret = settings.github_token if kind == "github" else settings.gitea_token
            token = secret.get_secret_value() if secret else None
            self._apis[kind] = connect(self._url(kind), token, settings.forge_poll_s)
        return self._apis[kind]
