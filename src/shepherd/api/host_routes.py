"""This machine and the cluster's nodes."""

from shepherd.api.context import TheCore, new_router
from shepherd.domain import shapes

router = new_router("/api")


@router.get("/hosts")
async def list_hosts(core: TheCore) -> list[shapes.Host]:
    return await core.cluster.hosts()


@router.post("/hosts/check")
async def check_nodes(core: TheCore) -> list[shapes.NodeCheck]:
    return await core.node_checks.run()
