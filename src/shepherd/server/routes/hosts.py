"""This machine and the cluster's nodes."""

from shepherd.domain import responses
from shepherd.server.context import TheServices, new_router

router = new_router("/api")


@router.get("/hosts")
async def list_hosts(services: TheServices) -> list[responses.Host]:
    return await services.cluster.hosts()


@router.post("/hosts/check")
async def check_nodes(services: TheServices) -> list[responses.NodeCheck]:
    return await services.node_checks.run()
