"""Limits how many test runs go on at once, and decides which of the waiting ones is next."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeVar, cast

from shepherd.system.waiting import cancel_once

_Result = TypeVar("_Result")


class Priority(IntEnum):
    LANDING = 0  # It preempts the others, which later start again.
    REQUESTED = 1  # The user is waiting for it.
    AUTOMATIC = 2
    TRIAL_MERGE = 3


@dataclass(eq=False)
class _Claim:
    priority: Priority
    group: Hashable
    group_limit: int
    work: Callable[[], Coroutine[Any, Any, Any]]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[Any] | None = None
    is_preempted: bool = False


class Slots:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._claims: list[_Claim] = []  # Oldest first.

    async def run(
        self,
        priority: Priority,
        group: Hashable,
        group_limit: int,
        work: Callable[[], Coroutine[Any, Any, _Result]],
    ) -> _Result:
        """Do the work once there is room, both overall and in its group.

        Preempted work is cancelled and later called again, so it must be safe to repeat. A slot is
        free only when its work has finished cleaning up.
        """
        claim = _Claim(priority, group, group_limit, work)
        self._claims.append(claim)
        self._schedule()
        try:
            await claim.ended.wait()
        except asyncio.CancelledError:
            claim.is_preempted = False
            if claim.task is None:
                self._claims.remove(claim)
            else:
                cancel_once(claim.task)
                await claim.ended.wait()
            raise
        assert claim.task is not None
        return cast(_Result, claim.task.result())

    def is_full(self, group: Hashable, group_limit: int) -> bool:
        return bool(self._blockers(group, group_limit))

    def _schedule(self) -> None:
        waiting = [claim for claim in self._claims if claim.task is None]
        for claim in sorted(waiting, key=lambda claim: claim.priority):
            if not (blockers := self._blockers(claim.group, claim.group_limit)):
                self._start(claim)
            elif claim.priority is Priority.LANDING:
                _preempt_one(blockers)

    def _blockers(self, group: Hashable, group_limit: int) -> list[_Claim]:
        """Return the running claims of which one must end before another in the group can start."""
        running = [claim for claim in self._claims if claim.task]
        same_group = [claim for claim in running if claim.group == group]
        if len(same_group) >= group_limit:
            return same_group
        return running if len(running) >= self._limit else []

    def _start(self, claim: _Claim) -> None:
        claim.task = asyncio.create_task(claim.work(), context=claim.context.copy())
        claim.task.add_done_callback(lambda task: self._release(claim, task))

    def _release(self, claim: _Claim, task: asyncio.Task[Any]) -> None:
        if claim.is_preempted and task.cancelled():
            claim.task, claim.is_preempted = None, False
        else:
            self._claims.remove(claim)
            claim.ended.set()
        self._schedule()


def _preempt_one(running: list[_Claim]) -> None:
    if any(claim.task and claim.task.cancelling() for claim in running):
        return  # That one is already making room.
    victim = max(reversed(running), key=lambda claim: claim.priority)
    if victim.task and victim.priority is not Priority.LANDING:
        victim.is_preempted = True
        victim.task.cancel()
