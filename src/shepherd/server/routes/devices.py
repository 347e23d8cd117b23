"""Routes for signing in, and for notifications."""

from typing import NotRequired

from fastapi import Request, Response
from typing_extensions import TypedDict

from shepherd.auth.access import cookie_name, device_credentials
from shepherd.auth.devices import Credentials
from shepherd.auth.schemas import SignIn
from shepherd.domain import responses
from shepherd.domain.events import DevicesChanged
from shepherd.notifications.schemas import PushSubscription
from shepherd.server.context import OK, Ok, TheDevice, TheServices, new_router
from shepherd.server.wiring import Services
from shepherd.store.devices import Subscription

router = new_router("/api")

_COOKIE_LIFE_S = 400 * 86_400  # The longest that browsers keep a cookie.


class PushKey(TypedDict):
    publicKey: str


class SignedIn(Ok):
    deviceKey: NotRequired[str]


def _credentials(services: Services, request: Request) -> Credentials:
    return device_credentials(dict(request.headers.raw), cookie_name(services.home))


def _announce(services: Services) -> None:
    services.events.publish(DevicesChanged({}))


@router.post("/sign-in/links")
async def create_sign_in_link(services: TheServices, device_id: TheDevice) -> responses.SignInLink:
    return services.devices.new_link(device_id)


@router.post("/sign-in", openapi_extra={"security": []})
async def sign_in(
    services: TheServices, body: SignIn, request: Request, response: Response
) -> SignedIn:
    user_agent, offered = request.headers.get("user-agent", ""), _credentials(services, request)
    cookie, key = await services.devices.sign_in(body.code, user_agent, offered, bind=body.bind)
    if (cookie, key) != offered:
        _announce(services)
    response.set_cookie(
        cookie_name(services.home),
        cookie,
        max_age=_COOKIE_LIFE_S,
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return {"ok": True, "deviceKey": key} if body.bind else {"ok": True}


@router.post("/sign-in/bind")
async def bind_device(services: TheServices, device_id: TheDevice, request: Request) -> SignedIn:
    """Give a key to a device that signed in without `bind`. Other callers get none."""
    if device_id is None:
        return {"ok": True}
    offered = _credentials(services, request)
    key = await services.devices.bind(offered)
    if key != offered.key:
        _announce(services)
    return {"ok": True, "deviceKey": key}


@router.post("/sign-out")
async def sign_out(services: TheServices, device_id: TheDevice, response: Response) -> Ok:
    if device_id:
        await services.devices.revoke(device_id)
        _announce(services)
    response.delete_cookie(cookie_name(services.home))
    return OK


@router.get("/devices")
async def list_devices(services: TheServices, device_id: TheDevice) -> list[responses.Device]:
    return services.devices.listed(device_id)


@router.delete("/devices/{id}")
async def revoke_device(services: TheServices, id: str) -> Ok:
    await services.devices.revoke(id)
    _announce(services)
    return OK


@router.get("/push/key")
async def push_key(services: TheServices) -> PushKey:
    return {"publicKey": services.notifications.pusher.public_key}


@router.put("/push/subscription")
async def subscribe(services: TheServices, device_id: TheDevice, body: PushSubscription) -> Ok:
    subscription = Subscription(endpoint=body.endpoint, **body.keys.model_dump())
    await services.notifications.subscribe(device_id, subscription)
    _announce(services)
    return OK


@router.delete("/push/subscription")
async def unsubscribe(services: TheServices, device_id: TheDevice) -> Ok:
    await services.notifications.unsubscribe(device_id)
    _announce(services)
    return OK


@router.post("/notifications/test")
async def test_notifications(services: TheServices) -> responses.Sent:
    return await services.notifications.send_test()
