"""Says which MCP tools an agent has."""

from shepherd.domain import lead_tools, queue_tools
from shepherd.domain.responses import Json


def tools_for(*, build_queue: bool, lead: bool) -> list[Json]:
    return [*(queue_tools.TOOLS if build_queue else ()), *(lead_tools.TOOLS if lead else ())]
