"""This machine and the cluster's nodes."""

from fastapi import APIRouter

from shepherd.api.context import TheCore
from shepherd.domain import shapes

router = APIRouter(prefix="/api")


@router.get("/hosts")
async def list_hosts(core: TheCore) -> list[shapes.Host]:
    return await core.cluster.hosts()


@router.post("/hosts/check")
async def check_nodes(core: TheCore) -> list[shapes.NodeCheck]:
    return await core.node_checks.run()
