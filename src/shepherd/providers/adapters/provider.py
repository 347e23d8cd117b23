"""The server's side of every provider that has an adapter."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from shepherd.domain import displays
from shepherd.domain.answers import Answer
from shepherd.domain.display_responses import Display
from shepherd.domain.errors import BadInput, NotStopped, WrongState
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.messages import DELIVERED, MessageRecord, Outcome, wait_reason
from shepherd.domain.observations import PhaseSeen
from shepherd.domain.orders import Interrupt, Send
from shepherd.domain.questions import answers_to
from shepherd.domain.responses import Json
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest
from shepherd.providers import menus
from shepherd.providers.adapters import descriptions, events
from shepherd.providers.adapters.protocol import Options
from shepherd.providers.adapters.reports import Reply
from shepherd.providers.parts import Conventions
from shepherd.providers.programs import Installed
from shepherd.providers.protocol import STOP_TIMEOUT_S, Agent, Description, Launch, LaunchContext
from shepherd.system.clock import now_ms

_REPEAT_S = 1  # An order is lost if the link is down, so it is repeated until it shows an effect.
_UNCONFIRMED = Outcome(
    "failed", "It was sent, but the agent did not confirm it. Look before you resend."
)


class AdapterProvider:
    name: str
    refused_flags: Mapping[str, str]  # Each with the reason.
    # Any other tool is shown by its name, even if its input looks like a command or an edit.
    command_tools: Sequence[str] = ()
    edit_tools: Sequence[str] = ()
    conventions = Conventions()
    transcripts = hooks = None

    read_event = staticmethod(events.read)

    def describe_event(self, event: Json, payload: Json, *, with_call: bool = False) -> Description:
        display = descriptions.of_event(event, payload)
        if with_call and "toolName" in event:
            display["call"] = self.describe_call(event["toolName"], payload.get("input", {}))
        if with_call and "output" in payload and "error" not in display:
            display["output"] = payload["output"]
        return {"kind": event["kind"], "display": display}

    def describe_call(self, tool: str | None, given: Json) -> Display:
        if tool in self.command_tools and (command := displays.command(given)):
            return command
        if tool in self.edit_tools and (edit := descriptions.edit(given)):
            return edit
        return displays.other(tool, given)

    def check_arguments(self, args: Sequence[str], *, build_queue: bool) -> None:
        if args and not args[0].startswith("-"):
            raise BadInput(f"`{args[0]}` is not a flag. An agent's arguments must start with one.")
        for arg in args:
            is_short = arg.startswith("-") and not arg.startswith("--")
            flag = arg[:2] if is_short else arg.partition("=")[0]
            if why := self.refused_flags.get(flag):
                raise BadInput(f"`{flag}` cannot be passed to the agent. {why}")

    def check_repo(self, env: Mapping[str, str], repo: Path, who: str, *, has_files: bool) -> None:
        pass

    def limit_resets_at(self, message: str, said_at: int) -> int | None:
        return None

    def survey(
        self, program: Installed, env: Mapping[str, str], session: SessionRecord, run_folder: Path
    ) -> LaunchContext:
        return LaunchContext(program=program, cwd=session.own_workspace.path, serves_leads=True)

    def launch(
        self, session: SessionRecord, context: LaunchContext, spec: LaunchSpec, *, hooks: bool
    ) -> Launch:
        state = session.state
        options = Options(
            prompt=""
            if state.prompted or not session.first_prompt.strip()
            else session.first_prompt,
            conversation_id=session.conversation_to_resume,
            copy_of=None if session.copy_id else session.conversation_source,
            was_prompted=state.prompted,
            model=session.model,
            effort=session.effort,
            mode=session.mode_in_effect,
            args=session.agent_args,
            subfolder=spec.subfolder,
            may_load_repo_files=session.agent_files_allowed,
        )
        spec.adapter = msgspec.to_builtins(options)
        return Launch(options.conversation_id, bool(options.prompt), has_channel=True)

    def response_to(self, request: OpenRequest | None, details: Json, answer: Answer) -> Json:
        reply = Reply(allow=answer.decision == "allow", message=answer.message or "")
        if answer.permission_mode:
            raise BadInput("An answer cannot change this agent's mode. Do that in its terminal.")
        if request and reply.allow and request.kind == "question":
            given = answers_to(details, answer)
            reply.answers = [given[question["question"]] for question in details["questions"]]
        elif reply.allow and answer.option is not None:
            raise BadInput("This request has no options. Answer it with `allow` or `deny`.")
        return dict(msgspec.to_builtins(reply))

    async def answer_with_keys(
        self, agent: Agent, request: OpenRequest, details: Json, answer: Answer
    ) -> None:
        await menus.answer(agent, request, answer)

    async def deliver(
        self,
        agent: Agent,
        message: MessageRecord,
        save: Callable[[], None],
        set_note: Callable[[str], None],
    ) -> Outcome | None:
        session = agent.session
        while message.state == "queued" and not message.typed_in_run:
            if why := _obstacle(session):
                set_note(why)
                await agent.until(
                    lambda: _obstacle(session) != why or message.state != "queued", None
                )
            else:
                message.typed_in_run, message.note = session.run, None
                save()
                await agent.committed()

        def is_gone() -> bool:
            state = session.state
            return state.ended or session.run != message.typed_in_run or not state.has_channel

        def is_settled() -> bool:
            return message.submitted or message.state != "queued" or is_gone()

        images = [] if is_settled() else [await agent.share_image(Path(p)) for p in message.images]
        while not is_settled():
            is_linked = agent.order(Send(message.id, message.text, images))
            has_settled = await agent.until(is_settled, _REPEAT_S)
            if not has_settled and is_linked and session.state.phase == "working":
                set_note("The agent reads it once its current step has ended.")
        if message.state != "queued":
            return None
        return DELIVERED if message.submitted else _UNCONFIRMED

    def confirms(self, prompt: str, message: MessageRecord) -> bool:
        return False

    def is_own_prompt(self, prompt: str) -> bool:
        return False

    def as_typed(self, prompt: str) -> str:
        return prompt

    async def interrupt(self, agent: Agent, with_subagents: bool) -> None:
        session = agent.session
        if not session.state.has_channel:
            raise WrongState(
                f"{session.name} has lost its control channel. Stop it with `shepherd attach`."
            )
        has_turn = session.state.phase in ("working", "limit")
        with_subagents, ended_turns = with_subagents or not has_turn, agent.ended_turns

        def has_stopped() -> bool:
            state = session.state
            if state.phase == "limit" and state.outwaits_limit:
                return False  # The CLI would go on by itself.
            if with_subagents:
                return state.phase != "working" and not state.live_subagents
            return state.phase != "working" or agent.ended_turns != ended_turns

        deadline = time.monotonic() + STOP_TIMEOUT_S
        while True:
            agent.order(Interrupt(with_subagents))
            if await agent.until(has_stopped, _REPEAT_S):
                break
            if time.monotonic() > deadline:
                raise NotStopped(session.name, STOP_TIMEOUT_S)
        if session.state.phase == "limit":  # The new phase cancels Shepherd's own retry.
            agent.observe(PhaseSeen(at=now_ms(), phase="interrupted"))


def _obstacle(session: SessionRecord) -> str | None:
    if not (session.state.has_channel or session.state.ended or session.host_note):
        return "Waits for a resume, because the control channel is lost. Type it in the terminal."
    return wait_reason(session)
