"""Routes that propose, try and write a repo's set-up."""

from typing import Annotated

from fastapi import Query

from shepherd.domain.setup_responses import SetupProposal, SetupTrial, WrittenSetup
from shepherd.repo_setup import warnings
from shepherd.repo_setup.schemas import RepoSetup
from shepherd.schemas import Line
from shepherd.server.context import TheServices, new_router

router = new_router("/api/repos")


@router.get("/setup")
async def propose_setup(services: TheServices, repo: Line) -> SetupProposal:
    return await services.proposals.propose(repo)


@router.post("/setup")
async def write_setup(services: TheServices, repo: Line, body: RepoSetup) -> WrittenSetup:
    return {"files": await services.proposals.write(repo, body)}


@router.post("/setup/trial", status_code=202)
async def try_setup(services: TheServices, repo: Line, body: RepoSetup) -> SetupTrial:
    return await services.trials.start(repo, body)


@router.get("/setup/trial")
async def get_setup_trial(services: TheServices, repo: Line) -> SetupTrial:
    return await services.trials.latest(repo)


@router.delete("/setup/trial")
async def cancel_setup_trial(services: TheServices, repo: Line) -> SetupTrial:
    return await services.trials.cancel(repo)


@router.get("/warnings")
async def list_start_warnings(
    services: TheServices,
    repo: Line,
    base: Line | None = None,
    with_changes: Annotated[bool, Query(alias="withChanges")] = False,
) -> list[str]:
    return await warnings.before_start(
        await services.repos.base(repo, base), with_changes=with_changes
    )
