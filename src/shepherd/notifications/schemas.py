"""The request body for a push subscription."""

from pydantic import BaseModel

from shepherd.schemas import Body, Line


class PushKeys(BaseModel):
    p256dh: Line
    auth: Line


class PushSubscription(Body):
    endpoint: Line
    keys: PushKeys
