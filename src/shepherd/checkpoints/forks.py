"""Starts a new session from another's files and conversation. The parent is only ever read."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.checkpoints import rules
from shepherd.checkpoints.conversations import (
    CheckpointConversations,
    account,
    position_of,
    workspace_paths,
)
from shepherd.checkpoints.recorder import Checkpoints
from shepherd.checkpoints.schemas import NewFork
from shepherd.checkpoints.shipped_work import ShippedWork
from shepherd.domain.checkpoints import Checkpoint, History
from shepherd.domain.errors import NotFound, WrongState
from shepherd.domain.existing_work import ExistingWork
from shepherd.domain.responses import ConversationItem
from shepherd.domain.rewinds import ConversationSource, ForkedFrom
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.turns import Position
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.hosts.environments import Environments
from shepherd.providers import copying
from shepherd.providers import registry as providers
from shepherd.providers.protocol import Provider
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.schemas import NewSession
from shepherd.sessions.work.snapshots import Work
from shepherd.system.clock import now_ms

_WAIT = "Do nothing yet. Say in one sentence where the work stands, and wait for my next message."


class _Memory(NamedTuple):
    """What a fork knows of its parent's conversation: a copy, an account, or nothing."""

    source: ConversationSource | None = None
    account: str = ""
    note: str | None = None


@dataclass(eq=False)
class Forks:
    _registry: SessionRegistry
    _sessions: Sessions
    _programs: AgentPrograms
    _environments: Environments
    _work: Work
    _shipped: ShippedWork
    _checkpoints: Checkpoints
    _conversations: CheckpointConversations

    async def fork(self, parent: SessionRecord, new: NewFork) -> SessionRecord:
        """The fork has its parent's profile and host, and never lands or pushes by itself."""
        workspace = parent.own_workspace
        provider = self._programs.named(new.agent_provider or parent.agent_provider)
        async with self._registry.lifecycle[parent.id]:  # A rewind may be half done.
            history = await self._checkpoints.history(parent)
            checkpoint = None if new.checkpoint is None else history.find(new.checkpoint)
            files = rules.whole_snapshot(checkpoint) if checkpoint else await self._present(parent)
            memory = await self._memory(parent, provider, history, checkpoint)
            own_names = (workspace.branch, checkpoint.own_branch if checkpoint else "")
            is_own = files.head_branch in own_names
            landed = await self._shipped.landed_by(parent, history, checkpoint) if is_own else None
        request = self._request(parent, provider, new)
        notes = [memory.note, None if files.complete else "Nested repos' files are left out."]
        if not is_own:
            notes.append(f"{parent.name} was not on its own branch, so this may hold other work.")
        if parent.budget_usd and not request.budget_usd:
            notes.append(f"It has no budget, because that of {parent.name} was for another model.")
        existing = ExistingWork(
            commit=files.head,
            forked_at=workspace.forked_at or workspace.base_commit,
            name=f"{parent.name} fork",
            changes=None if files.commit == files.head else files.commit,
            notes=tuple(filter(None, notes)),
        )

        def complete(fork: SessionRecord) -> None:
            fork.own_workspace.landed, fork.conversation_source = landed, memory.source
            fork.forked_from = ForkedFrom(
                session_id=parent.id,
                checkpoint_id=checkpoint.id if checkpoint else None,
                turn=(checkpoint or history.current).turn,
                copied_until=memory.source.position.until if memory.source else None,
            )
            if memory.account:
                fork.handover = f"{'' if fork.prompt.strip() else _WAIT}\n\n{memory.account}"

        return await self._sessions.create(request, existing=existing, complete=complete)

    async def _present(self, parent: SessionRecord) -> Snapshot:
        files = await self._work.snapshot(parent)
        if why := rules.why_not_whole(files):
            raise WrongState(
                f"The files of {parent.name} cannot all be copied. {why} Or name a checkpoint."
            )
        return files

    async def _memory(
        self,
        parent: SessionRecord,
        provider: Provider,
        history: History,
        checkpoint: Checkpoint | None,
    ) -> _Memory:
        position, why = None, f"{provider.program.title} cannot read the original."
        try:
            position = position_of(parent, checkpoint) if checkpoint else _position_now(parent)
            if position is None:
                return _Memory()
            if provider.name == parent.agent_provider:
                return _Memory(await self._conversations.source(parent, position, is_own=False))
        except copying.CannotCopy as error:
            why = str(error)
        items: list[ConversationItem] = []
        if position and "conversation" in providers.of(parent).features:
            with suppress(NotFound):
                items = await self._conversations.items_until(parent, position)
        what = "an account of the conversation as text" if items else "only the earlier prompts"
        items = items or _prompts(history.line_to(checkpoint or history.current))
        definition = self._programs.definitions.get(provider.name)
        if not items or (definition and not (definition.prompt_args or definition.types_prompt)):
            return _Memory(note=f"The agent gets only the files. {why}")
        text = account(items, workspace_paths(parent))
        return _Memory(account=text, note=f"The agent gets {what}. {why}")

    def _request(self, parent: SessionRecord, provider: Provider, new: NewFork) -> NewSession:
        workspace, is_same = parent.own_workspace, provider.name == parent.agent_provider
        model = new.model or (parent.model if is_same else None)
        mode = parent.permission_mode
        if mode and mode not in provider.modes:  # The CLI's own default might ask about less.
            mode = "manual" if "manual" in provider.modes else None
        is_priced = provider.name == providers.DEFAULT or (is_same and model == parent.model)
        return NewSession(
            repo_path=str(Path(workspace.repo_path, workspace.subfolder)),
            base_branch=workspace.base_branch,
            prompt=new.prompt or "",
            name=new.name,
            agent_provider=provider.name,
            model=model,
            effort=parent.effort if is_same else None,
            permission_mode=mode,
            agent_args=parent.agent_args if is_same else None,
            sandbox_profile=parent.sandbox_profile,
            allowed_hosts=parent.allowed_hosts if parent.sandbox_profile == "autonomous" else None,
            build_queue_enabled=parent.build_queue_enabled and "buildQueue" in provider.features,
            review_plans=parent.review_plans and "planReview" in provider.features,
            auto_review=parent.auto_review,
            keep_going=parent.keep_going,
            budget_usd=parent.budget_usd if is_priced else None,
            host=parent.host,
            cpu_mhz=parent.needs.cpu_mhz,
            memory_mb=parent.needs.memory_mb,
            constraints=list(parent.needs.constraints),
            env=self._environments.of_key(parent.environment) if parent.environment else None,
        )


def _position_now(parent: SessionRecord) -> Position | None:
    if (source := parent.conversation_source) and source.is_own:  # Its agent has yet to start.
        return source.position
    state = parent.state
    if not (state.prompted or parent.copied_until):
        return None
    if state.claude_session_id is None:
        raise copying.CannotCopy(f"Shepherd does not know the conversation of {parent.name}.")
    return Position(
        conversation_id=state.claude_session_id, until=now_ms(), event=parent.event_count
    )


def _prompts(line: list[Checkpoint]) -> list[ConversationItem]:
    return [
        {"id": each.id, "role": "user", "text": each.prompt, "at": each.created_at}
        for each in line
        if each.prompt
    ]
