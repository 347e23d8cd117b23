"""One step of the reducer: a private copy of the state, and the changes its rules share."""

import re
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from shepherd.domain import state as states
from shepherd.domain.observations import Command, Dialog, TaskOutcome
from shepherd.domain.responses import Json
from shepherd.domain.state import OpenRequest
from shepherd.domain.text import one_line

# An agent can forge its own events, so nothing in the state may grow without end.
MAX_REQUESTS = 100
MAX_CALLS = 200
MAX_TASKS = 200
MAX_COMMANDS = 50
_MAX_ENDED_CALLS = 16
_QUESTION_CHARS = 4_000
_OPTION_LINE = re.compile(r"\s*$|\s*(?:[-*•]|\(?\w[.)])\s")


class Step:
    def __init__(self, state: states.AgentState, at: int) -> None:
        self.at = at
        self.effects: list[states.Effect] = []
        # Rules assign new lists and never change one in place; only the dicts need copying.
        self.state = replace(state, calls=state.calls.copy(), subagents=state.subagents.copy())

    def enter(self, phase: states.Phase, message: str = "") -> None:
        state = self.state
        state.phase, state.phase_at, state.message = phase, self.at, message and one_line(message)
        state.retrying = state.stalled = state.stopping = state.prompt_follows = False
        state.ended_on_question = message != "" and _ends_with_question(message)
        if phase in ("working", "finished", "limit", "error"):
            state.prompted, state.awaits_prompt = True, False

    def end_turn(self, phase: states.Phase, message: str = "") -> None:
        self.enter(phase, message)
        self.end_calls_of(None)

    def confirm_stop(self) -> None:
        """Finish the turn with the answer that its Stop event carried."""
        ended_on_question = self.state.ended_on_question  # The stored answer is cut short.
        self.end_turn("finished", self.state.message)
        self.state.ended_on_question = ended_on_question

    def end_process(self, phase: states.Phase, message: str = "") -> None:
        self.enter(phase, message)
        self.close(lambda _: True)
        self.presume_ended(self.state.live_subagents, "stopped")
        self.state.calls, self.state.tasks, self.state.commands = {}, [], []
        self.state.asleep = False

    def set_commands(self, running: Iterable[Command]) -> None:
        """Replace the background commands. One that was quiet before stays so."""
        known = {command.id: command for command in self.state.commands}
        current = {command.id: known.get(command.id, command) for command in running}
        self.state.commands = list(current.values())[-MAX_COMMANDS:]

    def open(self, request: OpenRequest, details: Json) -> None:
        state = self.state
        if len(state.requests) >= MAX_REQUESTS:
            self.release(request.hold)
            return
        state.request_count += 1
        request = replace(request, id=f"{state.request_prefix}-{state.request_count}")
        if request.kind == "plan" and request.hold is not None and state.withholds_plans:
            request = replace(request, withheld=True)
        if request.origin in ("side", "question"):
            state.side_requests = [*state.side_requests, request]
        else:
            state.requests = [*state.requests, request]
        self.effects.append(states.AnnounceRequest(request, details))

    def open_dialog(self, dialog: Dialog, origin: states.Origin, digest: str = "") -> None:
        request = OpenRequest(
            kind=dialog.kind,
            origin=origin,
            created_at=self.at,
            summary=one_line(dialog.title),
            tool_name=dialog.tool_name,
            digest=digest,
            shown=origin == "screen",
        )
        details = {"title": dialog.title, "text": dialog.text, "options": list(dialog.options)}
        self.open(request, details | dialog.input)

    def update(self, request: OpenRequest) -> None:
        state = self.state
        state.requests = [request if r.id == request.id else r for r in state.requests]
        state.side_requests = [request if r.id == request.id else r for r in state.side_requests]

    def close(self, which: Callable[[OpenRequest], bool], outcome: states.Outcome = "gone") -> None:
        for request in filter(which, self.state.requests):
            self.state.requests = [r for r in self.state.requests if r.id != request.id]
            self.state.request_closed_at = self.state.progress_at = self.at
            self.effects.append(states.CloseRequest(request, outcome))
            self.release(request.hold)

    def close_side(
        self, which: Callable[[OpenRequest], bool], outcome: states.Outcome = "gone"
    ) -> None:
        for request in filter(which, self.state.side_requests):
            self.state.side_requests = [r for r in self.state.side_requests if r.id != request.id]
            self.effects.append(states.CloseRequest(request, outcome))

    def allow_if_remembered(self, likeness: str, hold: int | None) -> bool:
        if hold is None or likeness not in self.state.remembered:
            return False
        self.state.allowed_holds = [*self.state.allowed_holds, hold][-MAX_REQUESTS:]
        self.effects.append(states.AllowHold(hold))
        return True

    def release(self, hold: int | None) -> None:
        if hold is not None:
            self.effects.append(states.ReleaseHold(hold))

    def end_call(self, call_id: str) -> None:
        self.state.calls.pop(call_id, None)
        self.state.ended_calls = [*self.state.ended_calls[1 - _MAX_ENDED_CALLS :], call_id]

    def end_calls_of(self, agent_id: str | None) -> None:
        """End the calls and requests of one sub-agent or, with None, of the main agent."""
        for call_id in [key for key, c in self.state.calls.items() if c.agent_id == agent_id]:
            self.end_call(call_id)
        self.close(lambda request: request.agent_id == agent_id and request.is_from_agent)

    def end_subagent(
        self, agent_id: str, outcome: TaskOutcome | None, *, presumed: bool = False
    ) -> None:
        record = self.state.subagents[agent_id]
        ended_at = max(record.ended_at or self.at, record.started_at)
        self.state.subagents[agent_id] = replace(
            record, ended_at=ended_at, presumed_ended=presumed, outcome=outcome
        )
        self.end_calls_of(agent_id)

    def presume_ended(self, agent_ids: Iterable[str], outcome: TaskOutcome | None = None) -> None:
        for agent_id in agent_ids:
            self.end_subagent(agent_id, outcome, presumed=True)


def _ends_with_question(message: str) -> bool:
    """Say whether a message ends with a question, perhaps followed by a list of options."""
    lines = message[-_QUESTION_CHARS:].split("\n")
    while lines and _OPTION_LINE.match(lines[-1]):
        lines.pop()
    return any(text.rstrip(' \n*_`)"').endswith(("?", "？")) for text in (message, *lines[-1:]))
