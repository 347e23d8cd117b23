"""Routes for signing in, and for notifications."""

from fastapi import Request, Response
from typing_extensions import TypedDict

from shepherd.api.access import cookie_name
from shepherd.api.context import OK, Ok, TheCore, TheDevice, new_router
from shepherd.domain import shapes
from shepherd.services import bodies
from shepherd.store.devices import Subscription

router = new_router("/api")

_COOKIE_LIFE_S = 400 * 86_400  # The longest that browsers keep one.


class PushKey(TypedDict):
    publicKey: str


@router.post("/sign-in/links")
async def create_sign_in_link(core: TheCore) -> shapes.SignInLink:
    return core.devices.new_link()


@router.post("/sign-in", openapi_extra={"security": []})
async def sign_in(core: TheCore, body: bodies.SignIn, request: Request, response: Response) -> Ok:
    response.set_cookie(
        cookie_name(core.home),
        await core.devices.sign_in(body.code, request.headers.get("user-agent", "")),
        max_age=_COOKIE_LIFE_S,
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),
    )
    return OK


@router.post("/sign-out")
async def sign_out(core: TheCore, device_id: TheDevice, response: Response) -> Ok:
    if device_id:
        await core.devices.revoke(device_id)
    response.delete_cookie(cookie_name(core.home))
    return OK


@router.get("/devices")
async def list_devices(core: TheCore, device_id: TheDevice) -> list[shapes.Device]:
    return core.devices.listed(device_id)


@router.delete("/devices/{id}")
async def revoke_device(core: TheCore, id: str) -> Ok:
    await core.devices.revoke(id)
    return OK


@router.get("/push/key")
async def push_key(core: TheCore) -> PushKey:
    return {"publicKey": core.notifications.pusher.public_key}


@router.put("/push/subscription")
async def subscribe(core: TheCore, device_id: TheDevice, body: bodies.PushSubscription) -> Ok:
    subscription = Subscription(endpoint=body.endpoint, **body.keys.model_dump())
    await core.notifications.subscribe(device_id, subscription)
    return OK


@router.delete("/push/subscription")
async def unsubscribe(core: TheCore, device_id: TheDevice) -> Ok:
    await core.notifications.unsubscribe(device_id)
    return OK


@router.post("/notifications/test")
async def test_notifications(core: TheCore) -> shapes.Sent:
    return await core.notifications.send_test()
