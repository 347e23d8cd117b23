"""Checks each node by running a self-test there, in the same kind of job that a session gets."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import msgspec

from shepherd.cluster.nomad_client import Node, Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import TASK, Jobs
from shepherd.domain import responses
from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.text import one_line
from shepherd.providers import registry as providers

_TIMEOUT_S = 60
_MAX_CONCURRENT = 10


@dataclass(eq=False)
class NodeChecks:
    _host: NomadHost
    _nomad: Nomad
    _jobs: Jobs

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)

    async def run(self) -> list[responses.NodeCheck]:
        try:
            await self._host.check("trusted", providers.default())
            nodes = sorted(await self._nomad.nodes(), key=lambda node: node.name)
        except ShepherdError as error:
            return [_row("nomad", "cluster", "failed", str(error))]
        ready = sum(node.why_not_ready is None for node in nodes)
        said = f"{self._nomad.shown_address} answers; ready nodes: {ready} of {len(nodes)}"
        rows = await asyncio.gather(*map(self._check, nodes))
        first = _row("nomad", "cluster", "ok" if ready else "failed", said)
        return [first, *(row for each in rows for row in each)]

    async def _check(self, node: Node) -> list[responses.NodeCheck]:
        if why := node.why_not_ready:
            return [_row(node.name, "nomad", "warning", why)]
        job_id = f"{self._jobs.prefix}check-{secrets.token_hex(4)}"
        async with self._slots:
            try:
                results = await self._results(job_id, node)
            except ToolFailed as error:
                return [_row(node.name, "job", "failed", str(error))]
            finally:
                with suppress(ToolFailed):
                    await self._nomad.remove(job_id)
        return [_row(node.name, r["check"], r["result"], r["detail"]) for r in results]

    async def _results(self, job_id: str, node: Node) -> list[responses.CheckResult]:
        nomad, allocation = self._nomad, None
        await nomad.submit(self._jobs.to_check(job_id, node.id), {"key": "none"})
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_S):
                while not (allocation and allocation.is_over):
                    await asyncio.sleep(0.25)
                    allocation = (await nomad.allocations(job_id)).get(job_id)
                    if allocation is None and (why := await nomad.why_unplaced(job_id)):
                        raise ToolFailed(f"Nomad cannot place a job there: {why}.")
        if allocation and allocation.client_status == "complete":
            printed = await nomad.logs(allocation.id, TASK, "stdout")
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(printed, type=list[responses.CheckResult])
        said = allocation.last_event if allocation else "it was not placed"
        if allocation:
            with suppress(ToolFailed):
                stderr = await nomad.logs(allocation.id, TASK, "stderr")
                said += f"; {stderr[-300:]}"
        raise ToolFailed(
            f"`shepherd node check` did not run ({one_line(said, 700).rstrip('; ')}). Install "
            "Shepherd there, or set SHEPHERD_NOMAD_COMMAND to its whole path."
        )


def _row(
    host: str, check: str, result: Literal["ok", "warning", "failed"], detail: str
) -> responses.NodeCheck:
    return {"host": host, "check": check, "result": result, "detail": detail}
