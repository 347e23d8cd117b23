"""Named tokens for scripts and widgets, limited by scope, repo and time."""

import asyncio
import uuid
from dataclasses import dataclass

from shepherd.auth.schemas import NewToken
from shepherd.domain.errors import BadInput, NotFound, Unauthorized, WrongState
from shepherd.domain.text import one_line
from shepherd.domain.token_responses import CreatedToken, ScopedToken
from shepherd.domain.tokens import SCOPED_PREFIX, new_scoped_token, token_hash
from shepherd.store import tokens
from shepherd.store.database import Database
from shepherd.store.tokens import TokenRecord
from shepherd.system.clock import now_ms
from shepherd.system.waiting import wait_for_event
from shepherd.workspaces.repos import Repos

MAX_TOKENS = 200
_USED_EVERY_MS = 60_000
_CLOCK_CHECK_S = 5  # The event loop's timers stand still while a laptop sleeps.


@dataclass(eq=False)
class ScopedTokens:
    _db: Database
    _repos: Repos
    _has_auth: bool

    def __post_init__(self) -> None:
        self._revoked: dict[str, asyncio.Event] = {}
        self._load()
        self._db.after_rollback.append(self._load)

    def listed(self) -> list[ScopedToken]:
        return [token.response() for token in self._by_hash.values()]

    async def create(self, new: NewToken) -> CreatedToken:
        if not self._has_auth:
            raise WrongState(
                "This server asks for no token, so a scope would limit nobody. Restart it without "
                "--no-auth."
            )
        if not (name := one_line(new.name)):
            raise BadInput("A token needs a `name`, such as that of the script which will use it.")
        if new.expires_at is not None and new.expires_at <= now_ms():
            raise BadInput("`expiresAt` is in the past. Give it in milliseconds since 1970.")
        repos = [str(await self._repos.root(path)) for path in new.repo_paths or ()]
        if any(token.name == name for token in self._by_hash.values()):
            raise WrongState(f"A token is already named {name}. Revoke it, or choose another name.")
        if len(self._by_hash) >= MAX_TOKENS:
            raise BadInput(f"There can be at most {MAX_TOKENS} tokens. Revoke some first.")
        secret = new_scoped_token()
        token = TokenRecord(
            id=str(uuid.uuid4()),
            name=name,
            token_hash=token_hash(secret),
            scope=new.scope,
            repo_paths=list(dict.fromkeys(repos)) or None,
            expires_at=new.expires_at,
            created_at=now_ms(),
        )
        self._by_hash[token.token_hash] = token
        tokens.save(self._db, token)
        await self._db.committed()
        return {**token.response(), "token": secret}

    async def revoke(self, token_id: str) -> None:
        """Its open sockets close too."""
        token = next((token for token in self._by_hash.values() if token.id == token_id), None)
        if token is None:
            raise NotFound("token not found", "List them with `shepherd tokens`.")
        del self._by_hash[token.token_hash]
        tokens.delete(self._db, token.id)
        self._revoked.pop(token.id, asyncio.Event()).set()
        await self._db.committed()

    def recognise(self, secret: str) -> TokenRecord | None:
        """Return None for another kind of token. Raise Unauthorized for one that has ended."""
        if not secret.startswith(SCOPED_PREFIX):
            return None
        token, now = self._by_hash.get(token_hash(secret)), now_ms()
        if token is None or _has_expired(token):
            fate = "has expired" if token else "was revoked, or is not this server's"
            raise Unauthorized(f"That token {fate}. Make another with `shepherd tokens create`.")
        if now - (token.last_used_at or 0) > _USED_EVERY_MS:
            token.last_used_at = now
            tokens.save(self._db, token)
        return token

    async def until_ended(self, token: TokenRecord) -> None:
        """Return once the token is revoked or has expired."""
        revoked = self._revoked.setdefault(token.id, asyncio.Event())
        while token.token_hash in self._by_hash and not (revoked.is_set() or _has_expired(token)):
            left_s = token.expires_at and min((token.expires_at - now_ms()) / 1000, _CLOCK_CHECK_S)
            await (revoked.wait() if left_s is None else wait_for_event(revoked, left_s))

    def relocate(self, old_path: str, new_path: str) -> None:
        for token in self._by_hash.values():
            if token.repo_paths and old_path in token.repo_paths:
                token.repo_paths = [new_path if p == old_path else p for p in token.repo_paths]
                tokens.save(self._db, token)

    def _load(self) -> None:
        self._by_hash = {token.token_hash: token for token in tokens.load_all(self._db)}


def _has_expired(token: TokenRecord) -> bool:
    return token.expires_at is not None and token.expires_at <= now_ms()
