"""The environment variables that each session's agent, commands and git run with.

A shell's variables may hold secrets, so each set is a private file. Only its key is stored with a
session or task, and so no database, backup or log has them.
"""

import json
import os
import re
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from shepherd.domain.errors import StorageFailed
from shepherd.domain.session import SessionRecord
from shepherd.git import git
from shepherd.home import Home
from shepherd.providers.claude.command import agent_environment
from shepherd.providers.claude.config_folder import CONFIG_VARIABLE
from shepherd.providers.claude.model_route import is_routing
from shepherd.settings import SERVER_SECRETS, Settings
from shepherd.system import process_marks
from shepherd.system.files import write_private

# A server that was started on purpose supplies these to an agent whose shell lacks them.
_FOR_CLAUDE = re.compile(r"ANTHROPIC_|CLAUDE_|DISABLE_|SSL_CERT_|NODE_EXTRA_CA|(?i:\w+_PROXY$)")
_UNUSED_FOR_S = 3_600  # A file is written before the record that refers to it.


class _Stored(NamedTuple):
    variables: dict[str, str]
    is_whole: bool  # Otherwise these are changes to the server's own.


class Environments:
    def __init__(
        self, home: Home, settings: Settings, operator_token: str | None, *, on_demand: bool
    ) -> None:
        """``on_demand`` says that a command started this server, from some project's shell."""
        self._folder, self._settings, self._token = home.environments, settings, operator_token
        self.own = self._without_secrets(os.environ)
        self._defaults = {k: v for k, v in self.own.items() if _FOR_CLAUDE.match(k)}
        if on_demand:
            self._defaults = {}

    def save(self, shell: Mapping[str, str] | None) -> str | None:
        """Keep a shell's variables and return their key, or None if the server's own apply."""
        if shell is None or self._is_foreign(shell):
            return None
        return self._write(_Stored(self._cleaned(shell), is_whole=True))

    def renew(self, session: SessionRecord, shell: Mapping[str, str], *, is_whole: bool) -> None:
        """Replace the session's variables, or else change only those given. The caller saves it."""
        if self._is_foreign(shell):
            return
        stored, given = self._read(session.environment), self._cleaned(shell)
        if is_whole:
            given.pop(CONFIG_VARIABLE, None)  # The conversation stays in the folder that it is in.
            if folder := self.of_key(session.environment).get(CONFIG_VARIABLE):
                given[CONFIG_VARIABLE] = folder
        new = _Stored(given if is_whole else stored.variables | given, is_whole or stored.is_whole)
        if new != stored:
            session.environment = self._write(new)

    def of_key(self, key: str | None) -> dict[str, str]:
        stored = self._read(key)
        if not stored.is_whole:
            return self.own | stored.variables
        # One side's key must never be sent to the other side's address.
        has_route = any(map(is_routing, stored.variables))
        defaults = {k: v for k, v in self._defaults.items() if not (has_route and is_routing(k))}
        return defaults | stored.variables

    def of(self, session: SessionRecord) -> dict[str, str]:
        """Return the variables for the session's commands. A sandbox starts from the server's."""
        return self.of_key(None if session.sandboxed else session.environment)

    def for_git(self, key: str | None) -> AbstractContextManager[None]:
        """During the block, git has that shell's author, signing agent and programs."""
        if key is None:
            return git.running_with(os.environ)
        env = self.of_key(key)
        # A relative entry would find programs among an agent's files.
        folders = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
        return git.running_with(env | {"PATH": os.pathsep.join(folders)})

    def remove_unused(self, used: Collection[str | None]) -> None:
        for path in self._folder.glob("*.json"):
            if path.stem not in used and time.time() - path.stat().st_mtime > _UNUSED_FOR_S:
                path.unlink()

    def _is_foreign(self, shell: Mapping[str, str]) -> bool:
        """A server with a home folder of its own, such as the demo's, keeps its agents there."""
        return "HOME" in shell and shell["HOME"] != self.own.get("HOME", shell["HOME"])

    def _cleaned(self, shell: Mapping[str, str]) -> dict[str, str]:
        dropped = {*git.REPO_VARIABLES, process_marks.VARIABLE}
        return {k: value for k, value in self._without_secrets(shell).items() if k not in dropped}

    def _without_secrets(self, env: Mapping[str, str]) -> dict[str, str]:
        """Leave out the secrets that are the server's alone."""
        return {
            name: value
            for name, value in agent_environment(env, self._token).items()
            if name.upper() not in SERVER_SECRETS
            if not (self._settings.nomad and name.startswith("NOMAD_"))
        }

    def _read(self, key: str | None) -> _Stored:
        """A session that was recovered from a backup may have no file."""
        try:
            stored = key and json.loads((self._folder / f"{key}.json").read_bytes())
        except FileNotFoundError:
            stored = None
        return _Stored(**stored) if stored else _Stored({}, is_whole=False)

    def _write(self, stored: _Stored) -> str:
        key = str(uuid.uuid4())
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            data = json.dumps(stored._asdict()).encode()
            write_private(self._folder / f"{key}.json", data, durable=True)
        except OSError as error:
            raise StorageFailed(
                f"Cannot write in {self._folder}: {error.strerror}. Check the space there."
            ) from None
        return key
