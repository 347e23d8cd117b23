"""Routes of the backlog."""

from shepherd.backlog.schemas import NewChecklist, NewTask, TaskChange
from shepherd.domain import checklist, responses
from shepherd.domain.tasks import in_order
from shepherd.domain.text import without_mentions
from shepherd.server.context import IsRestricted, TheServices, new_router

router = new_router("/api")


@router.get("/backlog")
async def list_tasks(services: TheServices) -> list[responses.Task]:
    return [task.response() for task in in_order(services.backlog.tasks.values())]


@router.post("/backlog", status_code=201)
async def add_task(
    services: TheServices, body: NewTask, is_restricted: IsRestricted
) -> responses.Task:
    if is_restricted:
        await services.submissions.restrict_start(body)
    task = await services.backlog.add(body, await services.existing_work.capture(body))
    return body.report_ignored(task.response())


@router.post("/backlog/checklist", status_code=201)
async def add_checklist(
    services: TheServices, body: NewChecklist, is_restricted: IsRestricted
) -> responses.AddedTasks:
    if is_restricted:
        body.text = without_mentions(body.text)
        items, _ = checklist.parse_tasks(body.text)
        await services.submissions.restrict_start(body, (item.prompt for item in items))
    existing = await services.existing_work.capture(body)
    return body.report_ignored(await services.backlog.add_checklist(body, existing))


@router.get("/backlog/status")
async def backlog_status(services: TheServices) -> responses.BacklogStatus:
    return services.scheduler.status()


@router.post("/backlog/pause")
async def pause_backlog(services: TheServices) -> responses.BacklogStatus:
    await services.backlog.set_paused(paused=True)
    return services.scheduler.status()


@router.post("/backlog/resume")
async def resume_backlog(services: TheServices) -> responses.BacklogStatus:
    await services.backlog.set_paused(paused=False)
    return services.scheduler.status()


@router.get("/backlog/{id}")
async def get_task(services: TheServices, id: str) -> responses.WholeTask:
    return services.backlog.with_prompt(services.backlog.get(id))


@router.patch("/backlog/{id}")
async def change_task(services: TheServices, id: str, body: TaskChange) -> responses.Task:
    await services.backlog.change(task := services.backlog.get(id), body)
    return task.response()


@router.delete("/backlog/{id}")
async def cancel_task(services: TheServices, id: str) -> responses.Task:
    await services.backlog.cancel(task := services.backlog.get(id))
    return task.response()


@router.post("/backlog/{id}/retry")
async def retry_task(services: TheServices, id: str) -> responses.Task:
    await services.backlog.retry(task := services.backlog.get(id))
    return task.response()
