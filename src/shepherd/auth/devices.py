"""Sign-in: a one-time code is exchanged for a device's credentials, which can be revoked.

A browser sends its cookie to every port of a host, and so to any web server that an agent runs
there. A bound device therefore has a second secret, its key, which the dashboard keeps where only
its own origin can read it. The cookie of a bound device counts only together with that key.
"""

import asyncio
import secrets
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from shepherd.domain import responses
from shepherd.domain.errors import NotFound, Unauthorized
from shepherd.domain.tokens import new_token, token_hash
from shepherd.store import devices
from shepherd.store.database import Database
from shepherd.store.devices import DeviceRecord
from shepherd.system.clock import now_ms

CODE_LIFE_MS = 10 * 60_000
_SEEN_EVERY_MS = 60_000
# The first match wins, since a User-Agent also names the browsers that it derives from.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Credentials(NamedTuple):
    """The secrets that authenticate a device. A missing one is an empty string."""

    cookie: str = ""
    key: str = ""


class _Link(NamedTuple):
    expires_at: int
    made_by: str | None  # The id of a device, or None for a caller with the operator token.


@dataclass(eq=False)
class Devices:
    _db: Database
    _public_url: str

    def __post_init__(self) -> None:
        self._links: dict[str, _Link] = {}  # By the hash of the code.
        self._revoked: dict[str, asyncio.Event] = {}
        self._load()
        self._db.after_rollback.append(self._load)

    def new_link(self, made_by: str | None = None) -> responses.SignInLink:
        """Make a one-time link. It is revoked if the device that made it is signed out."""
        now, code = now_ms(), secrets.token_urlsafe(16)
        self._links = {key: link for key, link in self._links.items() if link.expires_at > now}
        expires_at = now + CODE_LIFE_MS
        self._links[token_hash(code)] = _Link(expires_at, made_by)
        # In the URL fragment, the code stays out of proxy logs, and link previews cannot use it.
        return {"url": f"{self._public_url}/#code={code}", "code": code, "expiresAt": expires_at}

    async def sign_in(
        self, code: str, user_agent: str, offered: Credentials, *, bind: bool
    ) -> Credentials:
        """Use up a code, and return the credentials that the caller must send from now on.

        A browser that is signed in already stays the same device. One that has only its cookie or
        only its key left gets a new device in place of the old, since someone else may hold both.
        """
        now, link = now_ms(), self._links.pop(token_hash(code), None)
        if link is None or link.expires_at <= now:
            raise Unauthorized(
                "That link is used or has expired. Get a new one with `shepherd open`, "
                "or with `shepherd pair` for a phone."
            )
        if self.recognise(offered):
            credentials = offered
        else:
            for device in list(self._by_token.values()):
                has_cookie = device.token_hash == token_hash(offered.cookie)
                if has_cookie or device.key_hash == token_hash(offered.key):
                    self._remove(device)
            credentials = Credentials(self._add(_name_of(user_agent)))
        if bind:
            return credentials._replace(key=await self.bind(credentials))
        await self._db.committed()
        return credentials

    async def bind(self, offered: Credentials) -> str:
        """Return the key of the device with these credentials, creating one if it has none.

        A key is issued only once. Doing so ends the sockets and links made with the cookie alone.
        """
        device, key = self._find(offered), offered.key
        if device is None:
            raise Unauthorized("Sign in with `shepherd open`, or with `shepherd pair` for a phone.")
        if device.key_hash is None:
            key = new_token()
            device.key_hash = token_hash(key)
            devices.save(self._db, device)
            self._end_sockets_and_links(device.id)
        await self._db.committed()
        return key

    def recognise(self, offered: Credentials) -> str | None:
        """Return the id of the device that has these credentials."""
        device = self._find(offered)
        if device and now_ms() - device.last_seen_at > _SEEN_EVERY_MS:
            device.last_seen_at = now_ms()
            devices.save(self._db, device)
        return device.id if device else None

    def listed(self, current_id: str | None) -> list[responses.Device]:
        pushed_to = {device_id for device_id, _ in devices.subscriptions(self._db)}
        return [
            {
                "id": device.id,
                "name": device.name,
                "createdAt": device.created_at,
                "lastSeenAt": device.last_seen_at,
                "current": device.id == current_id,
                "push": device.id in pushed_to,
                "bound": device.key_hash is not None,
            }
            for device in self._by_token.values()
        ]

    async def revoke(self, device_id: str) -> None:
        """Sign a device out. Its sockets, its push subscription and its unused links end too."""
        device = next((d for d in self._by_token.values() if d.id == device_id), None)
        if device is None:
            raise NotFound("device not found", "List them with `shepherd devices`.")
        self._remove(device)
        await self._db.committed()

    def revocation(self, device_id: str) -> asyncio.Event:
        """Return an event that is set when the device's current credentials become invalid."""
        return self._revoked.setdefault(device_id, asyncio.Event())

    def _find(self, offered: Credentials) -> DeviceRecord | None:
        device = self._by_token.get(token_hash(offered.cookie))
        return device if device and device.key_hash in (None, token_hash(offered.key)) else None

    def _add(self, name: str) -> str:
        """Store a new device, and return its cookie."""
        now, cookie = now_ms(), new_token()
        device = DeviceRecord(
            id=str(uuid.uuid4()),
            name=name,
            token_hash=token_hash(cookie),
            created_at=now,
            last_seen_at=now,
        )
        self._by_token[device.token_hash] = device
        devices.save(self._db, device)
        return cookie

    def _remove(self, device: DeviceRecord) -> None:
        del self._by_token[device.token_hash]
        devices.delete(self._db, device.id)
        self._end_sockets_and_links(device.id)

    def _end_sockets_and_links(self, device_id: str) -> None:
        self._revoked.pop(device_id, asyncio.Event()).set()
        self._links = {key: link for key, link in self._links.items() if link.made_by != device_id}

    def _load(self) -> None:
        self._by_token = {device.token_hash: device for device in devices.load_all(self._db)}


def _name_of(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((name for name in _SYSTEMS if name in user_agent), None)
    return f"{browser} on {system}" if system else browser
