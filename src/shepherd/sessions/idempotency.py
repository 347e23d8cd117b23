"""Carries out a request once, however often it is sent with the same `Idempotency-Key`.

The response cannot be stored in the same commit as what the request creates, because starting a
session continues for seconds after its record is stored. So code that creates a session, task or
message calls `note_created`, which stores the new id under the key in that same commit. If the
server dies before storing the response, a retry rebuilds the response from those ids.
"""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from shepherd.domain.errors import ShepherdError, StorageFailed
from shepherd.domain.tokens import new_token, redact, token_hash
from shepherd.store import idempotency as store
from shepherd.store.database import Database
from shepherd.store.idempotency import Answer, KeyedRequest
from shepherd.system.clock import now_ms

KEY_LIFE_MS = 24 * 3_600_000


class KeyReused(ShepherdError):
    status = 422


class _Attempt(NamedTuple):
    db: Database
    request: KeyedRequest
    token_for: Callable[[str], str]  # Takes a session id.
    task: object


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


def _own_attempt() -> _Attempt | None:
    """Background tasks and callbacks inherit a request's context, but do not act for it."""
    attempt = _attempt.get()
    return attempt if attempt and attempt.task is asyncio.current_task() else None


def note_created(*ids: str) -> None:
    """Store these ids under the request's key, if it has one. Call it before the next await."""
    if attempt := _own_attempt():
        attempt.request.created_ids += ids
        store.save(attempt.db, attempt.request)


def external_token(session_id: str) -> str:
    """Return a token for a new external session.

    Tokens are stored only as hashes, yet a repeat must get the same one. So under a key it is
    derived from that key and the operator token, neither of which is in the database.
    """
    attempt = _own_attempt()
    return attempt.token_for(session_id) if attempt else new_token()


class Idempotency:
    def __init__(self, db: Database, operator_token: str | None) -> None:
        self._db, self._operator_token = db, operator_token
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def once(
        self,
        key: str,
        fingerprint: str,
        carry_out: Callable[[], Awaitable[Answer]],
        rebuild: Callable[[list[str]], Awaitable[Answer | None]],
    ) -> tuple[Answer, bool]:
        """Return the response and whether it is a replay. Stored responses have tokens redacted.

        A retry waits for the first request to end. Error responses are not stored, so a failed
        request can be tried again. ``rebuild`` gets the ids created by a request whose response was
        never stored, and returns None if their creation has been undone.
        """
        key_hash = token_hash(key)
        async with self._locks.setdefault(key_hash, asyncio.Lock()):
            earlier = store.find(self._db, key_hash, now_ms() - KEY_LIFE_MS)
            if earlier and earlier.fingerprint != fingerprint:
                raise KeyReused(
                    "That Idempotency-Key was already used for a different request. "
                    "Send a new key with each new request."
                )
            if earlier and earlier.answer:
                return earlier.answer, True
            if earlier and (answer := await rebuild(earlier.created_ids)):
                await self._store_answer(earlier, answer)
                return answer, True
            request = KeyedRequest(key_hash=key_hash, fingerprint=fingerprint, received_at=now_ms())
            token_for = partial(self.token_given, key)
            previous = _attempt.set(_Attempt(self._db, request, token_for, asyncio.current_task()))
            try:
                answer = await carry_out()
            finally:
                _attempt.reset(previous)
            if answer.status < 300:
                await self._store_answer(request, answer)
            return answer, False

    def token_given(self, key: str, session_id: str) -> str:
        """Return what `external_token` returned to the first request with this key."""
        secret = f"{self._operator_token or ''} {key}"
        return f"shp_{hmac.digest(secret.encode(), session_id.encode(), 'sha256')[:24].hex()}"

    async def _store_answer(self, request: KeyedRequest, answer: Answer) -> None:
        request.answer = Answer(answer.status, redact(answer.json.encode()).decode())
        store.delete_before(self._db, now_ms() - KEY_LIFE_MS)
        store.save(self._db, request)
        with suppress(StorageFailed):  # The request has succeeded, and a repeat can rebuild this.
            await self._db.committed()
