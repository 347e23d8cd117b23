"""The fields of a hook's body that Shepherd reads. An agent can forge any of them."""

from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from shepherd.domain.responses import Json

MAX_NAME_CHARS = 200
_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_CHARS)]


class ToolResponse(Struct, gc=False, rename="camel"):
    status: Any = None
    is_async: Any = None
    agent_id: Any = None
    background_task_id: Any = None
    task_id: Any = None


class ContextWindow(Struct, gc=False):
    context_window_size: Annotated[int, msgspec.Meta(gt=0, lt=10**9)]


class Fields(Struct, gc=False):
    hook_event_name: _Name = ""
    session_id: _Name = ""
    agent_id: _Name = ""
    agent_type: _Name = ""
    tool_name: _Name = ""
    tool_use_id: _Name = ""
    prompt_id: _Name = ""
    notification_type: _Name = ""
    source: _Name = ""
    reason: _Name = ""
    permission_mode: _Name = ""
    message: str = ""
    cwd: str = ""
    prompt: str = ""
    last_assistant_message: str = ""
    tool_input: dict[Any, Any] = {}
    tool_response: ToolResponse | str | list[Any] | None = None
    context_window: ContextWindow | None = None
    duration_ms: int | None = None
    error: Any = None
    background_tasks: Any = None
    session_crons: Any = None
    stop_hook_active: bool = False


_NAMES = {field.name for field in msgspec.structs.fields(Fields) if field.type == _Name}


def read(payload: Json) -> Fields:
    try:
        return msgspec.convert(payload, Fields)
    except msgspec.ValidationError:
        return _one_by_one(payload)


def _one_by_one(payload: Json) -> Fields:
    """A field of another type counts as absent, and a long name is cut."""
    fields = Fields()
    for key in payload.keys() & Fields.__struct_fields__:
        value = payload[key]
        if key in _NAMES and isinstance(value, str):
            value = value[:MAX_NAME_CHARS]
        with suppress(msgspec.ValidationError):
            setattr(fields, key, getattr(msgspec.convert({key: value}, Fields), key))
    return fields
