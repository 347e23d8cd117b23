"""The build queue. All but approval is open to the session's own agent, on the ingress too."""

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from shepherd.api.context import TheCore, TheSession, new_router
from shepherd.claude import queue_tools
from shepherd.domain import shapes
from shepherd.services import bodies

router = new_router("/api/sessions/{id}")


@router.get("/queue")
async def get_queue(session: TheSession) -> shapes.Queue:
    return session.queue.shape(session.id)


@router.put("/queue")
async def write_queue(
    core: TheCore, session: TheSession, body: bodies.Steps, request: Request
) -> shapes.Queue:
    by_user = request.scope["is_operator"]
    core.queues.write(session, body.steps, by_user=by_user, revision=body.revision)
    await core.db.committed()
    return session.queue.shape(session.id)


@router.post("/queue/steps/{stepId}")
async def set_step_status(
    core: TheCore, session: TheSession, stepId: str, body: bodies.StepChange, request: Request
) -> shapes.Queue:
    core.queues.set_status(session, stepId, body.status, by_user=request.scope["is_operator"])
    await core.db.committed()
    return session.queue.shape(session.id)


@router.post("/queue/approve")
async def approve_queue(
    core: TheCore, session: TheSession, body: bodies.Approval | None = None
) -> shapes.Queue:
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
