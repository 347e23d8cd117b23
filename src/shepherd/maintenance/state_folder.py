"""Repairs or reports what is removed from the state folder, or damaged, while the server runs."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from shepherd.domain.errors import StorageFailed
from shepherd.home import Address, Home
from shepherd.system.background import Background
from shepherd.system.files import is_locked, take_lock
from shepherd.system.periodic import Periodic

log = logging.getLogger(__name__)

_EVERY_S = 2


@dataclass(eq=False)
class StateFolder:
    _background: Background
    _home: Home
    _address: Address
    _uses_token_file: bool

    def __post_init__(self) -> None:
        self._database_id = _file_id(self._home.database)
        self._new_lock: int | None = None
        self._background.add_loop(
            Periodic("state folder", self._check, _EVERY_S, first_after_s=_EVERY_S)
        )

    async def _check(self) -> None:
        home = self._home
        if not home.path.is_dir():
            raise StorageFailed(f"{home.path} is gone. Put it back, or restart the server.")
        home.create()
        # Commands and sidecars need both of these files to find the server.
        if not is_locked(home.lock_file):
            log.warning("%s was removed, and is made again.", home.lock_file)
            if self._new_lock is not None:
                os.close(self._new_lock)
            self._new_lock = take_lock(home.lock_file)
        if home.address() != self._address:
            log.warning("%s was removed or damaged, and is written again.", home.address_file)
            home.publish(self._address)
        if _file_id(home.database) != self._database_id:
            raise StorageFailed(
                f"{home.database} was removed or replaced, so what is stored now will be lost when "
                "the server stops. Move it back, or go back to a backup with `shepherd recover`."
            )
        # The token is not written again, because the user may have removed it to get a new one.
        if self._uses_token_file and home.stored_token() is None:
            raise StorageFailed(
                f"{home.token_file} is missing or empty. Run `shepherd stop`, and the next command "
                "makes a new token."
            )


def _file_id(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
