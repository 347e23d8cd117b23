"""This machine, its agent CLIs, and the cluster's nodes."""

import asyncio

from shepherd.domain import responses
from shepherd.server.context import TheServices, new_router

router = new_router("/api")


@router.get("/hosts")
async def list_hosts(services: TheServices) -> list[responses.Host]:
    return await services.cluster.hosts()


@router.get("/agent-providers")
async def list_agent_providers(services: TheServices) -> list[responses.AgentProvider]:
    known = services.programs.known()
    return list(await asyncio.gather(*map(services.programs.describe, known)))


@router.post("/hosts/check")
async def check_nodes(services: TheServices) -> list[responses.NodeCheck]:
    return await services.node_checks.run()
