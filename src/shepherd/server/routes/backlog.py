"""The backlog and usage."""

from typing import Annotated

from fastapi import Query

from shepherd import schemas
from shepherd.domain import responses
from shepherd.domain.tasks import in_order
from shepherd.server.context import TheCore, TheSession, new_router

router = new_router("/api")


@router.get("/backlog")
async def list_tasks(core: TheCore) -> list[responses.Task]:
    return [task.shape() for task in in_order(core.backlog.tasks.values())]


@router.post("/backlog", status_code=201)
async def add_task(core: TheCore, body: schemas.NewTask) -> responses.Task:
    return body.report_ignored((await core.backlog.add(body)).shape())


@router.post("/backlog/checklist", status_code=201)
async def add_checklist(core: TheCore, body: schemas.NewChecklist) -> responses.AddedTasks:
    return body.report_ignored(await core.backlog.add_checklist(body))


@router.get("/backlog/status")
async def backlog_status(core: TheCore) -> responses.BacklogStatus:
    return core.scheduler.status()


@router.post("/backlog/pause")
async def pause_backlog(core: TheCore) -> responses.BacklogStatus:
    await core.backlog.set_paused(paused=True)
    return core.scheduler.status()


@router.post("/backlog/resume")
async def resume_backlog(core: TheCore) -> responses.BacklogStatus:
    await core.backlog.set_paused(paused=False)
    return core.scheduler.status()


@router.get("/backlog/{id}")
async def get_task(core: TheCore, id: str) -> responses.WholeTask:
    return core.backlog.with_prompt(core.backlog.get(id))


@router.patch("/backlog/{id}")
async def change_task(core: TheCore, id: str, body: schemas.TaskChange) -> responses.Task:
    await core.backlog.change(task := core.backlog.get(id), body)
    return task.shape()


@router.delete("/backlog/{id}")
async def cancel_task(core: TheCore, id: str) -> responses.Task:
    await core.backlog.cancel(task := core.backlog.get(id))
    return task.shape()


@router.post("/backlog/{id}/retry")
async def retry_task(core: TheCore, id: str) -> responses.Task:
    await core.backlog.retry(task := core.backlog.get(id))
    return task.shape()


@router.get("/sessions/{id}/usage")
async def session_usage(core: TheCore, session: TheSession) -> responses.SessionUsage:
    await core.usage.take_in(session)
    return core.usage.of_session(session)


@router.get("/usage")
async def all_usage(
    core: TheCore, days: Annotated[int, Query(ge=1, le=3_660)] = 30
) -> responses.Usage:
    await core.usage.take_in(*core.supervisor.listed())
    budget = core.budgets.todays_usd()
    return {**core.usage.of_all(days), "limits": core.limits.shape(), "dailyBudgetUsd": budget}
