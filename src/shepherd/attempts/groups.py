"""Starts the attempts at a task, and archives all but the one that the user keeps."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from shepherd.attempts.schemas import AttemptChoices, NewAttempts
from shepherd.domain.attempt_responses import StartedAttempts
from shepherd.domain.attempts import Attempt
from shepherd.domain.errors import BadInput, NotFound, ShepherdError, WrongState
from shepherd.domain.existing_work import ExistingWork
from shepherd.domain.names import MAX_NAME_CHARS, checked_name, first_free, name_from_prompt
from shepherd.domain.session import SessionRecord
from shepherd.hosts.environments import Environments
from shepherd.merge_queue.landings import Landings
from shepherd.providers import registry as providers
from shepherd.sessions.archive import Archive
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.schemas import NewSession
from shepherd.store.database import Database


def members(registry: SessionRegistry, group: str) -> list[tuple[SessionRecord, Attempt]]:
    everyone = registry.listed(with_archived=True)
    if found := [(s, s.attempt) for s in everyone if s.attempt and s.attempt.group == group]:
        return found
    raise NotFound("There are no such attempts. Start some with `shepherd new --attempts 3`.")


@dataclass(eq=False)
class AttemptGroups:
    _db: Database
    _registry: SessionRegistry
    _sessions: Sessions
    _archive: Archive
    _landings: Landings
    _environments: Environments

    def __post_init__(self) -> None:
        self._keeping = asyncio.Lock()  # Two choices at once would archive every attempt.

    async def start(self, new: NewAttempts, existing: ExistingWork | None) -> StartedAttempts:
        """Check every attempt before the first starts. If one still fails, archive the others."""
        if new.external or new.auto_land or new.auto_pr:
            raise BadInput(
                "Attempts cannot be external, or land or open pull requests by themselves. Keep "
                "one with `shepherd keep`, and then land that."
            )
        wanted = [_session_fields(new, choices) for choices in new.attempts]
        environment = self._environments.save(new.env)
        for each in wanted:
            await self._sessions.validate(each, environment, existing)
            if not (each.prompt or "").strip():
                raise BadInput("Each attempt needs a prompt. Say what the task is.")
        stem, group = self._free_stem(new, wanted), str(uuid.uuid4())
        started: list[SessionRecord] = []
        try:
            for number, each in enumerate(wanted, 1):
                each.name, join = f"{stem}-{number}", partial(_join, group, number)
                started.append(await self._sessions.create(each, existing=existing, complete=join))
        except ShepherdError:
            for session in started:
                with suppress(ShepherdError):
                    await self._archive.archive(session)
            raise
        return {"id": group, "sessionIds": [session.id for session in started]}

    async def keep(self, group: str, session_id: str) -> None:
        """It is safe to repeat, and then archives whichever of the others are left."""
        async with self._keeping:
            everyone = members(self._registry, group)
            kept = next((session for session, _ in everyone if session.id == session_id), None)
            if kept is None:
                raise BadInput("That session is not one of these attempts. See `shepherd compare`.")
            if kept.archived_at:
                raise WrongState(f"{kept.name} is archived. Restore it first, and then keep it.")
            others = [session for session, _ in everyone if session is not kept]
            for other in others:  # Archiving would leave its landing in the queue.
                if (landing := self._landings.latest(other)) and landing.is_active:
                    await self._landings.cancel(landing)
            for session, attempt in everyone:
                attempt.is_kept = session is kept
                self._registry.announce(session)
            await self._db.committed()
            for other in others:
                await self._archive.archive(other)

    def _free_stem(self, new: NewAttempts, wanted: list[NewSession]) -> str:
        def is_taken(stem: str) -> bool:
            names = (f"{stem}-{number + 1}" for number in range(len(wanted)))
            return any(map(self._sessions.name_is_taken, names))

        if new.name is None:
            return first_free(name_from_prompt(wanted[0].prompt or "") or "attempt", is_taken)
        if is_taken(stem := checked_name(new.name)[: MAX_NAME_CHARS - 2]):
            raise WrongState(f"A session is already named like {stem}-1. Choose another name.")
        return stem


def _join(group: str, number: int, session: SessionRecord) -> None:
    session.attempt = Attempt(group=group, number=number)


def _session_fields(new: NewAttempts, choices: AttemptChoices) -> NewSession:
    """The shared model, effort and arguments were chosen for the shared CLI, and for no other."""
    fields = choices.model_dump(exclude_none=True)
    if choices.agent_provider not in (None, new.agent_provider or providers.DEFAULT):
        fields = {"model": None, "effort": None, "agent_args": None} | fields
    return new.model_copy(update=fields)
