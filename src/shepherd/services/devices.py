"""Sign-in: a one-time code is exchanged for a device's own token, which can be revoked."""

import asyncio
import secrets
import uuid

from shepherd.domain import shapes
from shepherd.domain.errors import NotFound, Unauthorized
from shepherd.domain.tokens import new_token, token_hash
from shepherd.store import devices
from shepherd.store.database import Database
from shepherd.store.devices import DeviceRecord
from shepherd.tools.clock import now_ms

CODE_LIFE_MS = 10 * 60_000
_SEEN_EVERY_MS = 60_000
# The first that a User-Agent holds wins, since each names those that came before it.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Devices:
    def __init__(self, db: Database, public_url: str) -> None:
        self._db, self._public_url = db, public_url
        self._codes: dict[str, int] = {}  # The hash of each, and when it expires.
        self._revoked: dict[str, asyncio.Event] = {}
        self._load()
        db.after_rollback.append(self._load)

    def new_link(self) -> shapes.SignInLink:
        now, code = now_ms(), secrets.token_urlsafe(16)
        self._codes = {key: expiry for key, expiry in self._codes.items() if expiry > now}
        expires_at = self._codes[token_hash(code)] = now + CODE_LIFE_MS
        # In the fragment, it reaches no proxy's log, and a link preview cannot use it up.
        return {"url": f"{self._public_url}/#code={code}", "code": code, "expiresAt": expires_at}

    async def sign_in(self, code: str, user_agent: str) -> str:
        """Use up a code, and return the new device's token."""
        now, token = now_ms(), new_token()
        if self._codes.pop(token_hash(code), 0) <= now:
            raise Unauthorized(
                "That link is used or has expired. Get a new one with `shepherd open`, "
                "or with `shepherd pair` for a phone."
            )
        device = DeviceRecord(
            id=str(uuid.uuid4()),
            name=_name_of(user_agent),
            token_hash=token_hash(token),
            created_at=now,
            last_seen_at=now,
        )
        self._by_token[device.token_hash] = device
        devices.save(self._db, device)
        await self._db.committed()
        return token

    def recognise(self, token: str) -> str | None:
        """Return the id of the device that has this token."""
        device = self._by_token.get(token_hash(token))
        if device and now_ms() - device.last_seen_at > _SEEN_EVERY_MS:
            device.last_seen_at = now_ms()
            devices.save(self._db, device)
        return device.id if device else None

    def listed(self, current_id: str | None) -> list[shapes.Device]:
        pushed_to = {device_id for device_id, _ in devices.subscriptions(self._db)}
        return [
            {
                "id": device.id,
                "name": device.name,
                "createdAt": device.created_at,
                "lastSeenAt": device.last_seen_at,
                "current": device.id == current_id,
                "push": device.id in pushed_to,
            }
            for device in self._by_token.values()
        ]

    async def revoke(self, device_id: str) -> None:
        device = next((d for d in self._by_token.values() if d.id == device_id), None)
        if device is None:
            raise NotFound("device not found", "List them with `shepherd devices`.")
        del self._by_token[device.token_hash]
        devices.delete(self._db, device_id)
        self._revoked.pop(device_id, asyncio.Event()).set()
        await self._db.committed()

    def revocation(self, device_id: str) -> asyncio.Event:
        return self._revoked.setdefault(device_id, asyncio.Event())

    def _load(self) -> None:
        self._by_token = {device.token_hash: device for device in devices.load_all(self._db)}


def _name_of(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((name for name in _SYSTEMS if name in user_agent), None)
    return f"{browser} on {system}" if system else browser
