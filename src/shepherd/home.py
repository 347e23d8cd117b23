"""The layout of the state folder, and access to the server's token and address in it."""

import hashlib
import json
import os
import re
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


class WorkFolder:
    """Holds workspaces. Its trash is beside them, so that a move there is one rename."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.workspaces = path / "workspaces"
        self.sandboxes = path / "sandboxes"
        self.trash = path / "trash"
        self.parts = (self.workspaces, self.sandboxes, self.trash)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.toml"
        self.token_file = path / "token"
        self.push_key_file = path / "push-key.pem"
        self.ingress_key_file = path / "ingress-key.pem"
        self.database = path / "shepherd.db"
        self.search_index = path / "search.db"
        self.lock_file = path / "server.lock"
        self.address_file = path / "server.json"
        self.log_file = path / "server.log"
        self.runs = path / "runs"
        self.environments = path / "environments"
        self.ssh_agent_file = path / "ssh-agent"
        self._work_link = path / "work"

    @classmethod
    def find(cls, path: str | Path | None = None) -> Self:
        """Use the given folder, or else SHEPHERD_HOME, or else the platform's state folder."""
        chosen = path or os.environ.get("SHEPHERD_HOME")
        if not chosen:
            # Imported lazily, because sidecars always pass a path.
            from platformdirs import user_state_path

            chosen = user_state_path("shepherd")
        return cls(Path(chosen).expanduser().resolve())

    @property
    def work(self) -> WorkFolder:
        """Where new workspaces go: the state folder, unless its link `work` leads elsewhere."""
        return WorkFolder(self._work_link.resolve() if self._work_link.is_symlink() else self.path)

    @property
    def work_folders(self) -> list[WorkFolder]:
        """Workspaces from before the link was made stay in the state folder."""
        return list(map(WorkFolder, dict.fromkeys((self.work.path, self.path))))

    def work_of(self, workspace_path: str | None) -> WorkFolder:
        own = WorkFolder(self.path)
        is_own = any(map(Path(workspace_path or "").is_relative_to, own.parts))
        return own if is_own else self.work

    def keep_spaces_out_of_workspaces(self) -> None:
        """With a space in the path, Claude Code asks about plain commands, and builds fail."""
        name = hashlib.sha256(bytes(self.path)).hexdigest()[:8]
        target = Path.home().resolve() / ".shepherd-work" / name
        self.create()
        if has_space(self.path) and not has_space(target) and not self._work_link.is_symlink():
            with suppress(OSError):  # `shepherd doctor` then warns of the space.
                target.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._work_link.symlink_to(target)
            self.create()

    def create(self) -> None:
        try:
            parts = (part for work in self.work_folders for part in work.parts)
            for folder in (self.path, self.runs, *parts):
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


def has_space(path: Path) -> bool:
    return bool(re.search(r"\s", str(path)))
