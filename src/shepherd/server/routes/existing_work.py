"""Routes that list the existing work that a session can start from."""

from shepherd.domain.responses import EarlierConversation, OpenPullRequest
from shepherd.existing_work.schemas import Shell
from shepherd.schemas import Line
from shepherd.server.context import TheServices, new_router

router = new_router("/api/repos")


@router.get("/remote-branches")
async def list_remote_branches(services: TheServices, repo: Line) -> list[str]:
    """List them as `origin/NAME`, without fetching them."""
    return await services.work_sources.remote_branches(repo)


@router.get("/pulls")
async def list_open_pull_requests(services: TheServices, repo: Line) -> list[OpenPullRequest]:
    return await services.work_sources.open_pulls(repo)


@router.get("/conversations")
async def list_conversations(services: TheServices, repo: Line) -> list[EarlierConversation]:
    """List the conversations in the server's own Claude Code folder, the latest first."""
    return await services.existing_work.conversations(repo, None)


@router.post("/conversations")
async def list_conversations_of_shell(
    services: TheServices, repo: Line, body: Shell
) -> list[EarlierConversation]:
    """List those that a new session with this `env` can take over. It changes nothing."""
    return await services.existing_work.conversations(repo, body.env)
