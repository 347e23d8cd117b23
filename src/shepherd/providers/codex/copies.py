"""Copies a thread up to a checkpoint.

The app server's `thread/fork` (0.177) does not serve. Its result only refers to the original's
file, which another sandbox or node lacks, and it sends the model the original's paths.
"""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers import copying
from shepherd.providers.codex import command
from shepherd.system.folders import Folder

_CLI = "Codex"
_THREAD_ID = re.compile(r"[0-9a-f-]{36}")


class CodexCopies:
    config_dir = staticmethod(command.home)

    def folder_for(self, cwd: Path) -> str:
        return "sessions"

    def check(self, source: ConversationSource) -> None:
        for _ in _kept(source):
            pass

    def write(
        self, source: ConversationSource, target: Folder, new_id: str, workspace: str
    ) -> int | None:
        move = copying.path_rewriter(source.workspaces, workspace)

        def rewrite(text: str) -> str:
            return new_id if text == source.position.conversation_id else move(text)

        # The name has the checkpoint's time, so that a second try replaces the first.
        began = time.localtime(source.position.until / 1_000)
        name = time.strftime(f"%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{new_id}.jsonl", began)
        copy = (copying.as_line(copying.with_paths(entry, rewrite)) for entry in _kept(source))
        return copying.write(target, name, copy)


def _kept(source: ConversationSource) -> Iterator[Json]:
    position, has_turns = source.position, False
    try:
        with copying.folder_of(source).open(_file_name(source)) as file:
            entries = copying.entries(file)
            first = next(entries, {})
            about = first["payload"]
            is_whole = about["id"] == position.conversation_id and not about.get("history_base")
            if first["type"] != "session_meta" or not is_whole:
                raise copying.unknown_form(_CLI)
            yield first
            for entry in entries:
                if entry["type"] == "event_msg" and entry["payload"]["type"] == "task_started":
                    at = datetime.fromisoformat(entry["timestamp"]).timestamp() * 1_000
                    if at > position.until:
                        break
                    has_turns = True
                yield entry
    except copying.MALFORMED:
        raise copying.unknown_form(_CLI) from None
    except OSError:
        raise copying.gone(_CLI) from None
    if not has_turns:
        raise copying.unknown_form(_CLI)


def _file_name(source: ConversationSource) -> str:
    thread, root = source.position.conversation_id, Path(source.config, source.subfolder)
    pattern = f"*/*/*/rollout-*-{thread}*"
    found = list(islice(root.glob(pattern), 2)) if _THREAD_ID.fullmatch(thread) else []
    if not found:
        raise copying.gone(_CLI)
    if len(found) > 1 or found[0].suffix != ".jsonl":  # Codex has reverted or compressed it.
        raise copying.unknown_form(_CLI)
    return str(found[0].relative_to(root))
