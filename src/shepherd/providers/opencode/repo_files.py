"""A repo's own configuration of OpenCode, as the agent's workspace has it."""

from pathlib import Path, PurePosixPath

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.opencode import config
from shepherd.providers.opencode.command import REPO_FILES
from shepherd.system.folders import Folder
from shepherd.system.typed_text import decode_leniently

_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")  # Only the first that exists is read.
_MAX_BYTES = 1024 * 1024


class RepoFiles:
    def __init__(self, workspace: Folder, subfolder: str) -> None:
        self.workspace, own = workspace, PurePosixPath(subfolder)
        self._levels = [*reversed(own.parents), own]

    @property
    def exist(self) -> bool:
        return bool(self._present(*REPO_FILES))

    def configs(self) -> dict[str, bytes]:
        """Return each config file by its path in the workspace, in the order of loading."""
        inner = (f".opencode/{name}" for name in config.NAMES)
        found = {}
        for name in [*self._present(*config.NAMES), *self._present(*inner)]:
            try:
                with self.workspace.open(name) as file:
                    found[name] = file.read(_MAX_BYTES)
            except OSError:
                if not self.workspace.sandboxed:  # There, it is a link that must not be followed.
                    raise
        return found

    def settings(self) -> dict[str, Json]:
        parsed = {}
        for name, data in self.configs().items():
            try:
                parsed[name] = config.parse(decode_leniently(data))
            except ValueError as error:
                raise Forbidden(f"Cannot read the repo's {name}: {error}.") from None
        return parsed

    def plugins(self) -> list[str]:
        """Name what brings in plugins. OpenCode 1.19 runs them even with project config off."""
        settings = self.settings().items()
        listing = [name for name, given in settings if given.get("plugin") or given.get("plugins")]
        return [*self._present(".opencode/plugin", ".opencode/plugins"), *listing]

    def instructions(self) -> list[Path]:
        names = next(filter(None, map(self._present, _INSTRUCTIONS)), [])
        return [self.workspace.path / name for name in names]

    def _present(self, *names: str) -> list[str]:
        paths = (str(level / name) for level in self._levels for name in names)
        return [path for path in paths if (self.workspace.path / path).exists()]
