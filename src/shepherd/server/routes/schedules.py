"""Routes of schedules."""

from shepherd.domain.responses import Task
from shepherd.domain.schedule_responses import Schedule
from shepherd.schedules.schemas import NewSchedule, ScheduleChange
from shepherd.server.context import OK, Ok, TheServices, new_router

router = new_router("/api")


@router.get("/schedules")
async def list_schedules(services: TheServices) -> list[Schedule]:
    return [services.schedules.response(each) for each in services.schedules.all.values()]


@router.post("/schedules", status_code=201)
async def add_schedule(services: TheServices, body: NewSchedule) -> Schedule:
    return body.report_ignored(services.schedules.response(await services.schedules.add(body)))


@router.patch("/schedules/{id}")
async def change_schedule(services: TheServices, id: str, body: ScheduleChange) -> Schedule:
    changed = await services.schedules.change(id, body)
    return body.report_ignored(services.schedules.response(changed))


@router.delete("/schedules/{id}")
async def delete_schedule(services: TheServices, id: str) -> Ok:
    await services.schedules.delete(id)
    return OK


@router.post("/schedules/{id}/run", status_code=201)
async def run_schedule(services: TheServices, id: str) -> Task:
    return (await services.schedules.run_now(id)).response()
