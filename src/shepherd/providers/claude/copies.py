"""Copies a conversation up to a checkpoint.

Claude Code 2.1 has `--resume-session-at` for this, but its interactive mode ignores that flag.
"""

from collections.abc import Iterator
from pathlib import Path

from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers import copying
from shepherd.providers.claude import files, jsonl, transcript_copy, transcript_files
from shepherd.system.folders import Folder

_CLI = "Claude Code"
_INTERRUPTED = "[Request interrupted"


class ClaudeCopies:
    config_dir = staticmethod(files.config_dir)

    def folder_for(self, cwd: Path) -> str:
        return f"projects/{transcript_files.project_name(cwd)}"

    def check(self, source: ConversationSource) -> None:
        for _ in _kept(source):
            pass

    def write(
        self, source: ConversationSource, target: Folder, new_id: str, workspace: str
    ) -> int | None:
        lines = map(copying.as_line, _kept(source))
        copy = transcript_copy.rewritten(lines, new_id, source.workspaces, workspace)
        return copying.write(target, f"{new_id}.jsonl", copy)


def _kept(source: ConversationSource) -> Iterator[Json]:
    config, position = Folder(Path(source.config), source.sandboxed), source.position
    has_lines = has_messages = False
    with files.open_transcript(config, position.conversation_id) as file:
        try:
            for entry in copying.entries(file):
                has_lines, is_message = True, entry["type"] in ("user", "assistant")
                if is_message and not ("parentUuid" in entry and entry["uuid"]):
                    raise copying.unknown_form(_CLI)
                if _begins_turn(entry) and jsonl.time_ms(entry) > position.until:
                    break
                has_messages |= is_message
                yield entry
        except copying.MALFORMED:
            raise copying.unknown_form(_CLI) from None
    if not has_messages:
        raise copying.unknown_form(_CLI) if has_lines else copying.gone(_CLI)


def _begins_turn(entry: Json) -> bool:
    """The results of an interrupted turn's calls are written after the interrupt."""
    if entry["type"] not in ("user", "assistant"):
        return entry.get("subtype") == "compact_boundary"
    blocks = jsonl.blocks(entry["message"]["content"])
    is_ending = [
        block["type"] == "tool_result" or block.get("text", "").startswith(_INTERRUPTED)
        for block in blocks
    ]
    return entry["type"] == "user" and not (any(is_ending) or entry.get("isSidechain"))
