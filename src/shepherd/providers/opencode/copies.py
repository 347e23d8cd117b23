"""Hands a conversation to a fork whose OpenCode has a database of its own.

The server never opens that database. It passes on the plugin's journal, and the adapter then makes
the copy (`forking.py`).
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers import copying
from shepherd.providers.opencode import config
from shepherd.providers.opencode.command import JOURNAL
from shepherd.system.folders import Folder

_CLI = "OpenCode"


class OpenCodeCopies:
    def config_dir(self, env: Mapping[str, str]) -> Path:
        return config.own_folder(env)

    def folder_for(self, cwd: Path) -> str:
        return JOURNAL.parent.name

    def check(self, source: ConversationSource) -> None:
        for _ in _journal(source) if _needs_journal(source) else ():
            pass

    def write(
        self, source: ConversationSource, target: Folder, new_id: str, workspace: str
    ) -> int | None:
        if _needs_journal(source):
            copying.write(target, JOURNAL.name, map(copying.as_line, _journal(source)))
        return None


def _needs_journal(source: ConversationSource) -> bool:
    return source.is_private and not source.is_own


def _journal(source: ConversationSource) -> Iterator[Json]:
    """A journal that lacks the conversation's start may lack some of its messages too."""
    has_start = False
    try:
        with copying.folder_of(source).open(JOURNAL.name) as file:
            for entry in copying.entries(file):
                if entry.get("sessionID") == source.position.conversation_id:
                    has_start |= entry["type"] == "session.created"
                    yield entry
    except copying.MALFORMED:
        raise copying.unknown_form(_CLI) from None
    except OSError:
        has_start = False
    if not has_start:
        raise copying.CannotCopy("Shepherd has no whole record of that conversation of OpenCode's.")
