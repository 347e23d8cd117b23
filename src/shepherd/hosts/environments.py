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

from shepherd.domain.errors import StorageFailed
from shepherd.domain.session import SessionRecord
from shepherd.git import git
from shepherd.home import Home
from shepherd.providers import environment
from shepherd.providers import registry as providers
from shepherd.settings import SERVER_SECRETS, Settings
from shepherd.system import process_marks, ssh_agent
from shepherd.system.files import write_private

# A server that was started on purpose supplies these, and each CLI's own variables, to an
# agent whose shell lacks them.
_FOR_NETWORK = re.compile(r"SSL_CERT_|NODE_EXTRA_CA|(?i:\w+_PROXY$)")
_UNUSED_FOR_S = 3_600  # A file is written before the record that refers to it.


class Environments:
    def __init__(
        self, home: Home, settings: Settings, operator_token: str | None, *, on_demand: bool
    ) -> None:
        """``on_demand`` says that a command started this server, from some project's shell."""
        self._folder, self._settings, self._token = home.environments, settings, operator_token
        self._ssh_agent_file = home.ssh_agent_file
        self.own = self._without_secrets(os.environ)
        prefixes = tuple(p for each in environment.all_conventions() for p in each.prefixes)
        self._defaults = {
            k: v for k, v in self.own.items() if k.startswith(prefixes) or _FOR_NETWORK.match(k)
        }
        if on_demand:
            self._defaults = {}

    def save(self, shell: Mapping[str, str] | None) -> str | None:
        """Keep a shell's variables and return their key, or None if the server's own apply."""
        if shell is None or self._is_foreign(shell):
            return None
        return self._write(self._cleaned(shell))

    def renew(self, session: SessionRecord, shell: Mapping[str, str], *, merge: bool) -> None:
        """Replace the session's variables, or add to them. The caller saves the session."""
        if self._is_foreign(shell):
            return
        stored, given = self._read(session.environment), self._cleaned(shell)
        new = environment.layered(self.own if stored is None else stored, given) if merge else given
        earlier = self.of_key(session.environment)
        for name in providers.of(session).conventions.config_variables:
            new.pop(name, None)  # The conversation stays in the folder that it is in.
            if folder := earlier.get(name):
                new[name] = folder
        if new != stored:
            session.environment = self._write(new)

    def of_key(self, key: str | None) -> dict[str, str]:
        return self._with_defaults(self._read(key))

    def of_shell(self, shell: Mapping[str, str] | None) -> dict[str, str]:
        """Return what `of_key` would once the shell's variables are saved, but store nothing."""
        is_used = shell is not None and not self._is_foreign(shell)
        return self._with_defaults(self._cleaned(shell or {}) if is_used else None)

    def _with_defaults(self, stored: dict[str, str] | None) -> dict[str, str]:
        env = self.own if stored is None else environment.layered(self._defaults, stored)
        return ssh_agent.with_live_agent(env, self._ssh_agent_file)

    def of(self, session: SessionRecord) -> dict[str, str]:
        """Return the variables for the session's commands. A sandbox starts from the server's."""
        return self.of_key(None if session.sandboxed else session.environment)

    def for_git(self, key: str | None) -> AbstractContextManager[None]:
        """During the block, git has that shell's author, signing agent and programs."""
        if key is None:
            return git.running_with(ssh_agent.with_live_agent(os.environ, self._ssh_agent_file))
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
            for name, value in environment.for_agent(env, self._token).items()
            if name.upper() not in SERVER_SECRETS
            if not (self._settings.nomad and name.startswith("NOMAD_"))
        }

    def _read(self, key: str | None) -> dict[str, str] | None:
        """A session that was recovered from a backup may have no file."""
        try:
            return dict(json.loads((self._folder / f"{key}.json").read_bytes())) if key else None
        except FileNotFoundError:
            return None

    def _write(self, variables: dict[str, str]) -> str:
        key = str(uuid.uuid4())
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            data = json.dumps(variables).encode()
            write_private(self._folder / f"{key}.json", data, durable=True)
        except OSError as error:
            raise StorageFailed(
                f"Cannot write in {self._folder}: {error.strerror}. Check the space there."
            ) from None
        return key
