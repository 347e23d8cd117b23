"""This machine and the cluster's nodes."""

from shepherd.domain import responses
from shepherd.server.context import TheCore, new_router

router = new_router("/api")


@router.get("/hosts")
async def list_hosts(core: TheCore) -> list[responses.Host]:
    return await core.cluster.hosts()


@router.post("/hosts/check")
async def check_nodes(core: TheCore) -> list[responses.NodeCheck]:
    return await core.node_checks.run()
