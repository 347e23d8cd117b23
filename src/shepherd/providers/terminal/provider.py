"""A terminal agent, as the server sees it."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shepherd.domain import displays
from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.answers import Answer
from shepherd.domain.display_responses import Display
from shepherd.domain.errors import BadInput, NotStopped, WrongState
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.messages import MessageRecord, Outcome
from shepherd.domain.observations import PhaseSeen, Polled, Screen
from shepherd.domain.responses import Effort, Feature, Json, PermissionMode
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers import menus
from shepherd.providers.parts import Conventions
from shepherd.providers.programs import Installed, Program
from shepherd.providers.protocol import (
    STOP_TIMEOUT_S,
    Agent,
    AgentEvent,
    Description,
    Launch,
    LaunchContext,
)
from shepherd.providers.terminal import command, delivery, screen
from shepherd.system.clock import now_ms

_TURN_SHOWN_TIMEOUT_S = 2


class TerminalProvider:
    efforts: Sequence[Effort] = ()
    conventions = Conventions()
    transcripts = hooks = None
    sandbox = nodes = reviewer = copies = None

    def __init__(self, definition: AgentDefinition) -> None:
        self._definition, self.name = definition, definition.name
        install = f"Install it with `{definition.install}`" if definition.install else "Install it"
        remedy = f"{install}, or set `command` under {definition.table}."
        self.program = Program(definition.label, definition.command[0], remedy)
        self.models: Sequence[str] = definition.models
        self.modes: Mapping[PermissionMode, str] = {
            mode: f"Runs with {shlex.join(args) or 'no more flags'}"
            for mode, args in definition.modes.items()
        }
        has: dict[Feature, object] = {
            "answers": definition.digit_menus,
            "resume": definition.resume_args,
        }
        self.features = frozenset(feature for feature in has if has[feature])

    def check_arguments(self, args: Sequence[str], *, build_queue: bool) -> None:
        for flag in (arg.partition("=")[0] for arg in args):
            if flag in self._definition.refused_flags:
                raise BadInput(
                    f"`{flag}` cannot be passed to {self.program.title}, because Shepherd could "
                    "then not follow or resume it. Leave it out."
                )

    def check_repo(self, env: Mapping[str, str], repo: Path, who: str, *, has_files: bool) -> None:
        pass

    def limit_resets_at(self, message: str, said_at: int) -> int | None:
        return None

    def survey(
        self, program: Installed, env: Mapping[str, str], session: SessionRecord, run_folder: Path
    ) -> LaunchContext:
        return LaunchContext(program=program, cwd=session.own_workspace.path)

    def launch(
        self, session: SessionRecord, context: LaunchContext, spec: LaunchSpec, *, hooks: bool
    ) -> Launch:
        return command.launch(self._definition, session, spec)

    def read_event(self, body: bytes, at: int, hold: int | None) -> AgentEvent:
        raise BadInput(f"{self.program.title} is followed by its terminal, and takes no events.")

    def describe_event(self, event: Json, payload: Json, *, with_call: bool = False) -> Description:
        return {"kind": "other", "display": {}}

    def describe_call(self, tool: str | None, given: Json) -> Display:
        return displays.other(tool, given)

    def read_screen(self, text: str) -> Screen:
        return screen.read(self._definition, text)

    def response_to(self, request: OpenRequest | None, details: Json, answer: Answer) -> Json:
        raise WrongState(f"{self.program.title} is answered only with keys.")

    async def answer_with_keys(
        self, agent: Agent, request: OpenRequest, details: Json, answer: Answer
    ) -> None:
        if not details.get("options"):
            raise WrongState(
                "Shepherd does not know which keys answer this dialog. "
                f"Answer it with `shepherd attach {agent.session.name}`."
            )
        await menus.answer(agent, request, answer)

    async def deliver(
        self,
        agent: Agent,
        message: MessageRecord,
        save: Callable[[], None],
        set_note: Callable[[str], None],
    ) -> Outcome | None:
        return await delivery.deliver(self._definition, agent, message, save, set_note)

    def confirms(self, prompt: str, message: MessageRecord) -> bool:
        return False

    def is_own_prompt(self, prompt: str) -> bool:
        return False

    def as_typed(self, prompt: str) -> str:
        return prompt

    async def interrupt(self, agent: Agent, with_subagents: bool) -> None:
        session, keys = agent.session, self._definition.interrupt_keys
        poll = await agent.poll_now()
        if _is_idle(poll) and session.state.phase == "working" and not session.state.turn_seen:
            poll = await agent.poll_until(lambda poll: not _is_idle(poll), _TURN_SHOWN_TIMEOUT_S)
        if _is_idle(poll):
            return
        if not (keys and self._definition.tells_turn_ends):
            raise WrongState(
                f"Shepherd cannot stop {session.name}, because its definition needs "
                "`interrupt_keys` and an `idle` pattern for that. Use `shepherd attach`."
            )
        await agent.press(keys)
        if not _is_idle(await agent.poll_until(_is_idle, STOP_TIMEOUT_S)):
            raise NotStopped(session.name, STOP_TIMEOUT_S)
        if session.state.phase == "working":
            agent.observe(PhaseSeen(at=now_ms(), phase="interrupted"))


def _is_idle(poll: Polled) -> bool:
    return poll.draft is not None
