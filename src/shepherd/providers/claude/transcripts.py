"""Claude Code's transcripts, as the rest of Shepherd reads them."""

import json
from pathlib import Path

from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import (
    call_results,
    conversation,
    files,
    history,
    takeover,
    transcript_files,
    usage_lines,
)
from shepherd.providers.hook_parts import UnsuccessfulCall

RESULT_EVENT = "ToolResult"


class ClaudeTranscripts:
    config_dir = staticmethod(files.config_dir)
    folder_of = staticmethod(files.config_of)
    open = staticmethod(files.open_transcript)
    page_before = staticmethod(conversation.page_before)
    page_after = staticmethod(conversation.page_after)
    results_between = staticmethod(call_results.results_between)
    image_at = staticmethod(conversation.image_at)
    files_of = staticmethod(usage_lines.transcripts)
    read_usage = staticmethod(usage_lines.read_batch)
    unsuccessful_calls = staticmethod(call_results.unsuccessful_calls)
    candidates = staticmethod(history.transcripts)
    summarise = staticmethod(history.summarise)
    write_copy = staticmethod(takeover.write_copy)
    remove_copy = staticmethod(takeover.remove_copy)

    def can_resume(self, session: SessionRecord) -> bool:
        with files.transcript_of(session) as transcript:
            return any(files.prompts_after(transcript, 0))

    def folder_for(self, config: Path, cwd: Path) -> Path:
        return config / "projects" / transcript_files.project_name(cwd)

    def as_event(self, session: SessionRecord, agent_id: str, call: UnsuccessfulCall) -> bytes:
        subagent = session.state.subagents.get(agent_id)
        payload = {
            "hook_event_name": RESULT_EVENT,
            "session_id": session.state.claude_session_id,
            "agent_id": agent_id,
            "agent_type": subagent.type if subagent else "",
            "cwd": call.cwd,
            "tool_name": call.tool_name,
            "tool_use_id": call.result.call_id,
            "tool_input": call.tool_input,
            "error": call.result.error,
        }
        return json.dumps({key: value for key, value in payload.items() if value}).encode()
