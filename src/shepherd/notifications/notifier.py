"""Notifies the user, by push and webhook, when an agent needs them or finishes."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from shepherd.domain import notices, responses
from shepherd.domain.errors import ShepherdError
from shepherd.domain.events import RequestOpened, StatusChanged
from shepherd.domain.notices import Notice
from shepherd.home import Home
from shepherd.notifications import webhook
from shepherd.sessions.registry import SessionRegistry
from shepherd.settings import Settings
from shepherd.store import devices
from shepherd.store.database import Database
from shepherd.store.devices import Subscription
from shepherd.store.event_bus import EventBus
from shepherd.system.background import Background

if TYPE_CHECKING:  # Both are slow to import, and many servers never send anything.
    import httpx

    from shepherd.notifications.web_push import Pusher

log = logging.getLogger(__name__)

_DEBOUNCE_S = 0.5  # Ignore brief states, such as those replayed after a restart.
_VIEWING_LASTS_S = 45
_RETRY_AFTER_S = (2, 10)
_SUBSCRIPTION_ENDED = (404, 410)


@dataclass(eq=False)
class Notifications:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _home: Home
    _settings: Settings
    _url: str

    def __post_init__(self) -> None:
        self._viewing: dict[object, tuple[str, float]] = {}
        self._sending = self._background.runner("notifications")
        self._events.on(RequestOpened, self._request_opened)
        self._events.on(StatusChanged, self._status_changed)

    def set_viewing(self, viewer: object, session_id: str | None) -> None:
        """Record which session a page shows. This expires unless renewed, since laptops sleep."""
        self._viewing.pop(viewer, None)
        if session_id:
            self._viewing[viewer] = session_id, time.monotonic() + _VIEWING_LASTS_S

    @cached_property
    def pusher(self) -> "Pusher":
        from shepherd.notifications.web_push import Pusher

        return Pusher(self._home.push_key_file, self._url)

    async def subscribe(self, device_id: str | None, subscription: Subscription) -> None:
        from shepherd.notifications.web_push import check_subscription

        check_subscription(subscription.endpoint, subscription.p256dh, subscription.auth)
        devices.subscribe(self._db, device_id, subscription)
        await self._db.committed()

    async def unsubscribe(self, device_id: str | None) -> None:
        devices.unsubscribe(self._db, device_id)
        await self._db.committed()

    async def send_test(self) -> responses.Sent:
        notice = Notice(title="Shepherd", body="Notifications work.", tag="test")
        return await self._send(notice, retry_after_s=())

    def send(self, notice: Notice) -> None:
        """Send a notice that no request or change of status has caused."""
        self._send_debounced(notice.session_id or "", notice, lambda: notice)

    def _request_opened(self, event: RequestOpened) -> None:
        session = event.session

        def notice() -> Notice | None:
            request = session.state.request(event.data["id"])
            return notices.of_request(session, request) if request else None

        self._send_debounced(session.id, event.data["id"], notice)

    def _status_changed(self, event: StatusChanged) -> None:
        session = event.session
        since, notice = session.state.status_at, notices.of_status(session)
        if notice and (event.data["status"], event.data["reason"]) == session.state.status:
            self._send_debounced(
                session.id, since, lambda: notice if session.state.status_at == since else None
            )

    def _send_debounced(
        self, session_id: str, cause: object, current_notice: Callable[[], Notice | None]
    ) -> None:
        async def send() -> None:
            await asyncio.sleep(_DEBOUNCE_S)
            notice = current_notice()
            if notice and not was_viewed and not self._is_being_viewed(session_id):
                for failure in (await self._send(notice, _RETRY_AFTER_S))["failures"]:
                    log.warning("A notification was not sent: %s", failure)

        was_viewed = self._is_being_viewed(session_id)
        self._sending.start((session_id, cause), send)

    def _is_being_viewed(self, session_id: str) -> bool:
        now = time.monotonic()
        return any(seen == session_id and until > now for seen, until in self._viewing.values())

    async def _send(self, notice: Notice, retry_after_s: tuple[int, ...]) -> responses.Sent:
        path = f"/agents/{notice.session_id}" if notice.session_id else notice.page
        posts = [
            self._push(subscription, notice, path, retry_after_s)
            for _, subscription in devices.subscriptions(self._db)
        ]
        if self._settings.webhook_url:
            url, kind = self._settings.webhook_url.get_secret_value(), self._settings.webhook_format
            request = webhook.request(url, kind, notice, self._url + path)
            posts.append(self._post(request, retry_after_s, is_push=False))
        results = await asyncio.gather(*posts)
        failures = [failure for failure in results if failure]
        return {"sent": len(posts) - len(failures), "failures": failures}

    async def _push(
        self, to: Subscription, notice: Notice, path: str, retry_after_s: tuple[int, ...]
    ) -> str | None:
        try:
            request = self.pusher.request(to, notice, path)
        except (ShepherdError, OSError) as error:  # The webhook and other devices still get it.
            return str(error)
        return await self._post(request, retry_after_s, is_push=True)

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import httpx

        from shepherd.system.http_transports import AsyncTransport

        return httpx.AsyncClient(timeout=10, transport=AsyncTransport(proxy_plain_http=True))

    async def _post(
        self, request: dict[str, Any], retry_after_s: tuple[int, ...], *, is_push: bool
    ) -> str | None:
        """Send the request, and return why it failed, if it did. The secret URL is left out."""
        import httpx

        host = urlsplit(request["url"]).hostname
        for pause_s in (0, *retry_after_s):
            await asyncio.sleep(pause_s)
            if is_push and not devices.is_subscribed(self._db, request["url"]):
                return f"The device behind {host} was signed out, or turned push off."
            try:
                status = (await self._http.post(**request)).status_code
            # anyio on uvloop raises AttributeError if a connection is reset as it is made.
            except (httpx.ConnectError, httpx.ConnectTimeout, AttributeError):
                failure = f"{host} could not be reached. Check the address and the network."
                continue
            except httpx.ProxyError as error:
                failure = f"{host} could not be reached: {error}"
                continue
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                # It may have arrived, so do not risk a duplicate by retrying.
                return f"{host} did not answer ({type(error).__name__})."
            if status < 300:
                return None
            failure = f"{host} answered {status}. Check the address, or turn push on again."
            if status in _SUBSCRIPTION_ENDED:
                devices.drop_endpoint(self._db, request["url"])
            if status < 500 and status != 429:
                break
        return failure
