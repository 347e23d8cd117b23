"""Routes for the build queue. A session's agent may call all but approval, also via the ingress."""

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from shepherd.domain import lead_tools, responses
from shepherd.domain.mcp import ToolCall, read
from shepherd.plans.schemas import Approval, StepChange, Steps
from shepherd.server.context import TheServices, TheSession, new_router

router = new_router("/api/sessions/{id}")


@router.get("/queue")
async def get_queue(session: TheSession) -> responses.Queue:
    return session.queue.response(session.id)


@router.put("/queue")
async def write_queue(
    services: TheServices, session: TheSession, body: Steps, request: Request
) -> responses.Queue:
    by_user = request.scope["is_operator"]
    services.queues.write(session, body.steps, by_user=by_user, revision=body.revision)
    await services.db.committed()
    return session.queue.response(session.id)


@router.post("/queue/steps/{stepId}")
async def set_step_status(
    services: TheServices, session: TheSession, stepId: str, body: StepChange, request: Request
) -> responses.Queue:
    services.queues.set_status(session, stepId, body.status, by_user=request.scope["is_operator"])
    await services.db.committed()
    return session.queue.response(session.id)


@router.post("/queue/approve")
async def approve_queue(
    services: TheServices, session: TheSession, body: Approval | None = None
) -> responses.Queue:
    await services.links.wait_for(session)
    services.queues.approve(session, body.revision if body else None)
    await services.db.committed()
    return session.queue.response(session.id)


@router.post("/mcp", responses={202: {"description": "A notification was taken"}})
async def mcp(services: TheServices, session: TheSession, request: Request) -> Response:
    reply = read(await request.body(), session.mcp_tools)
    if isinstance(reply, ToolCall):
        service = services.leads if reply.name in lead_tools.TOOL_NAMES else services.queues
        reply = service.call(session, reply)
        await services.db.committed()
    return Response(status_code=202) if reply is None else JSONResponse(reply)
