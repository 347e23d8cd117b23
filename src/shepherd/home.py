"""The layout of the state folder, and access to the server's token and address in it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from shepherd.domain.errors import BadInput, StorageFailed
from shepherd.domain.tokens import new_token
from shepherd.system.files import is_locked, write_private


class Address(NamedTuple):
    pid: int
    url: str
    ingress_url: str
    auth: bool


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.toml"
        self.token_file = path / "token"
        self.push_key_file = path / "push-key.pem"
        self.ingress_key_file = path / "ingress-key.pem"
        self.database = path / "shepherd.db"
        self.lock_file = path / "server.lock"
        self.address_file = path / "server.json"
        self.log_file = path / "server.log"
        self.runs = path / "runs"
        self.environments = path / "environments"
        self.workspaces = path / "workspaces"
        self.sandboxes = path / "sandboxes"
        self.trash = path / "trash"

    @classmethod
    def find(cls, path: str | Path | None = None) -> Self:
        """Use the given folder, or else SHEPHERD_HOME, or else the platform's state folder."""
        chosen = path or os.environ.get("SHEPHERD_HOME")
        if not chosen:
            # Imported lazily, because sidecars always pass a path.
            from platformdirs import user_state_path

            chosen = user_state_path("shepherd")
        return cls(Path(chosen).expanduser().resolve())

    def create(self) -> None:
        try:
            for folder in (self.path, self.runs, self.workspaces, self.sandboxes, self.trash):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot use {self.path} as the state folder: {error.strerror}. "
                "Set SHEPHERD_HOME to a folder that you can write."
            ) from None

    def setting(self, key: str) -> str | None:
        """Read one string setting for a client, without importing pydantic."""
        value = os.environ.get(f"SHEPHERD_{key.upper()}")
        if not value and self.config_file.is_file():
            from shepherd.system.typed_text import parse_toml

            value = parse_toml(self.config_file.read_bytes(), str(self.config_file)).get(key)
        return str(value) if value else None

    def stored_token(self) -> str | None:
        """Return the stored token, or None. Raises StorageFailed if the file is damaged."""
        try:
            token = self.token_file.read_bytes().decode(errors="surrogateescape").strip()
        except FileNotFoundError:
            return None
        if not token.isprintable():
            raise StorageFailed(
                f"{self.token_file} is damaged. Delete it and run `shepherd stop`. "
                "The next command makes a new token, and the agents keep working."
            )
        return token or None

    def ensure_token(self) -> str:
        """Return the stored token, or make a new one if it is missing or damaged."""
        with suppress(StorageFailed):
            if token := self.stored_token():
                return token
        token = new_token()
        self._write(self.token_file, f"{token}\n", durable=True)
        return token

    def address(self) -> Address | None:
        """Return the server's address, or None if it is not running and the port may be reused."""
        if not is_locked(self.lock_file):
            return None
        try:
            stored = json.loads(self.address_file.read_bytes())
            address = Address(*(stored[field] for field in Address._fields))
            with suppress(PermissionError):
                # The file may be stale, because a new server takes the lock before it removes the
                # file.
                os.kill(address.pid, 0)
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return address

    def publish(self, address: Address) -> None:
        self._write(self.address_file, json.dumps(address._asdict()))

    def _write(self, path: Path, text: str, *, durable: bool = False) -> None:
        try:
            write_private(path, text.encode(), durable=durable)
        except OSError as error:
            raise StorageFailed(
                f"Cannot write {path}: {error.strerror}. Check the space and permissions there."
            ) from None
