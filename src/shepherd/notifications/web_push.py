"""Web Push: encrypted for one browser (RFC 8291), and signed with this server's key (RFC 8292)."""

import base64
import json
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import http_ece
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from py_vapid import Vapid02, VapidException

from shepherd.domain.errors import BadInput, StorageFailed, ToolFailed
from shepherd.domain.notices import Notice
from shepherd.store.devices import Subscription
from shepherd.system.files import write_private

_TTL_S = 6 * 3_600  # How long the push service keeps a message for a phone that is off.
_AUTH_BYTES = 16
_PUBLIC_NAME = re.compile(r"(?:[a-z0-9-]+\.)+([a-z][a-z0-9-]+)")
_PRIVATE_ENDINGS = (
    "arpa", "corp", "home", "internal", "invalid", "lan", "local", "localdomain", "localhost",
)  # fmt: skip


class Pusher:
    def __init__(self, key_file: Path, server_url: str) -> None:
        if not key_file.exists():
            fresh = Vapid02()
            fresh.generate_keys()
            write_private(key_file, fresh.private_pem(), durable=True)
        try:
            self._vapid = Vapid02(serialization.load_pem_private_key(key_file.read_bytes(), None))
        except ValueError:
            raise StorageFailed(
                f"{key_file} is damaged, so no push message can be sent. Put it back, or delete it "
                "and turn notifications on again in each browser."
            ) from None
        self._contact = _contact_for(server_url)

    @property
    def public_key(self) -> str:
        point = self._vapid.public_key.public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        return base64.urlsafe_b64encode(point).decode().rstrip("=")

    def request(self, to: Subscription, notice: Notice, path: str) -> dict[str, Any]:
        """Return the arguments for `httpx.post`. A click on the notification opens ``path``."""
        shown = {"title": notice.title, "body": notice.body, "tag": notice.tag}
        payload = {**shown, "url": path, "sessionId": notice.session_id}
        body: bytes = http_ece.encrypt(
            json.dumps(payload, ensure_ascii=False).encode(),
            private_key=ec.generate_private_key(ec.SECP256R1()),
            dh=_decode(to.p256dh),
            auth_secret=_decode(to.auth),
            version="aes128gcm",
        )
        parts = urlsplit(to.endpoint)
        audience = f"{parts.scheme}://{parts.netloc}"
        claims = {"aud": audience, "sub": self._contact, "exp": int(time.time()) + 3_600}
        headers = {
            "Content-Encoding": "aes128gcm",
            "TTL": str(_TTL_S),
            "Urgency": "high" if notice.urgent else "normal",
        }
        try:
            headers |= self._vapid.sign(claims)
        except VapidException:
            raise ToolFailed(
                f"No push message can be signed for {parts.hostname}. Turn push on again there."
            ) from None
        return {"url": to.endpoint, "headers": headers, "content": body}


def check_subscription(endpoint: str, p256dh: str, auth: str) -> None:
    try:
        parts = urlsplit(endpoint)
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), _decode(p256dh))
        local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost")
        fits = (local or parts.scheme == "https") and len(_decode(auth)) == _AUTH_BYTES
    except ValueError:
        fits = False
    if not fits:
        raise BadInput("That is no push subscription. Send the browser's own, as JSON.")


def _contact_for(server_url: str) -> str:
    """Push services want a way to reach the sender, and may refuse a name that is not public."""
    parts = urlsplit(server_url)
    name = _PUBLIC_NAME.fullmatch(parts.hostname or "")
    if parts.scheme == "https" and name and name[1] not in _PRIVATE_ENDINGS:
        return f"https://{name[0]}"
    return "mailto:shepherd@example.com"


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
