"""The build queue. All but approval is open to the session's own agent, on the ingress too."""

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from shepherd import schemas
from shepherd.domain import queue_tools, responses
from shepherd.server.context import TheCore, TheSession, new_router

router = new_router("/api/sessions/{id}")


@router.get("/queue")
async def get_queue(session: TheSession) -> responses.Queue:
    return session.queue.shape(session.id)


@router.put("/queue")
async def write_queue(
    core: TheCore, session: TheSession, body: schemas.Steps, request: Request
) -> responses.Queue:
    by_user = request.scope["is_operator"]
    core.queues.write(session, body.steps, by_user=by_user, revision=body.revision)
    await core.db.committed()
    return session.queue.shape(session.id)


@router.post("/queue/steps/{stepId}")
async def set_step_status(
    core: TheCore, session: TheSession, stepId: str, body: schemas.StepChange, request: Request
) -> responses.Queue:
    core.queues.set_status(session, stepId, body.status, by_user=request.scope["is_operator"])
    await core.db.committed()
    return session.queue.shape(session.id)


@router.post("/queue/approve")
async def approve_queue(
    core: TheCore, session: TheSession, body: schemas.Approval | None = None
) -> responses.Queue:
    await core.supervisor.links.wait_for(session)
    core.queues.approve(session, body.revision if body else None)
    await core.db.committed()
    return session.queue.shape(session.id)


@router.post("/mcp", responses={202: {"description": "A notification was taken"}})
async def mcp(core: TheCore, session: TheSession, request: Request) -> Response:
    reply = queue_tools.read(await request.body())
    if isinstance(reply, queue_tools.ToolCall):
        reply = core.queues.call(session, reply)
        await core.db.committed()
    return Response(status_code=202) if reply is None else JSONResponse(reply)
