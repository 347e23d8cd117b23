"""The browsers that are signed in, and their push subscriptions."""

import msgspec

from shepherd.store.database import Database


class DeviceRecord(msgspec.Struct, kw_only=True):
    id: str
    name: str
    token_hash: str  # The hash of the device's cookie.
    key_hash: str | None = None  # None until a device key is bound to it.
    created_at: int
    last_seen_at: int


class Subscription(msgspec.Struct, kw_only=True):
    endpoint: str
    p256dh: str
    auth: str


def save(db: Database, device: DeviceRecord) -> None:
    db.write(
        "INSERT INTO devices VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record",
        *(device.id, msgspec.json.encode(device)),
    )


def delete(db: Database, device_id: str) -> None:
    db.write("DELETE FROM devices WHERE id = ?", device_id)


def load_all(db: Database) -> list[DeviceRecord]:
    return db.records(DeviceRecord, "SELECT record FROM devices ORDER BY rowid")


def subscribe(db: Database, device_id: str | None, subscription: Subscription) -> None:
    """Replace a device's subscription. A subscription made without signing in has no device."""
    db.write("DELETE FROM push_subscriptions WHERE device_id = ?", device_id)
    row = (subscription.endpoint, device_id, msgspec.json.encode(subscription))
    db.write("REPLACE INTO push_subscriptions VALUES (?, ?, ?)", *row)


def unsubscribe(db: Database, device_id: str | None) -> None:
    db.write("DELETE FROM push_subscriptions WHERE device_id IS ?", device_id)


def drop_endpoint(db: Database, endpoint: str) -> None:
    db.write("DELETE FROM push_subscriptions WHERE endpoint = ?", endpoint)


def is_subscribed(db: Database, endpoint: str) -> bool:
    return bool(db.read("SELECT 1 FROM push_subscriptions WHERE endpoint = ?", endpoint))


def subscriptions(db: Database) -> list[tuple[str | None, Subscription]]:
    rows = db.read("SELECT device_id, record FROM push_subscriptions")
    return [(device, msgspec.json.decode(record, type=Subscription)) for device, record in rows]
