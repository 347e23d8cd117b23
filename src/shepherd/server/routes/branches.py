"""Routes that delete the branches of archived sessions."""

from shepherd.domain.branch_responses import BranchCleanup
from shepherd.maintenance.schemas import BranchChoice
from shepherd.server.context import TheServices, new_router

router = new_router("/api")


@router.get("/cleanup/branches")
async def preview_branch_cleanup(services: TheServices) -> BranchCleanup:
    return await services.branch_cleaner.preview()


@router.post("/cleanup/branches")
async def delete_branches(services: TheServices, body: BranchChoice) -> BranchCleanup:
    return await services.branch_cleaner.delete(body.session_ids)
