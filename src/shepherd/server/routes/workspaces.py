"""Routes that run commands and services in a workspace, and open its previews."""

from fastapi import Request, Response

from shepherd.domain.workspace_responses import ExecResult, Preview, Service, ServiceLog
from shepherd.server import json_lines
from shepherd.server.context import OK, Ok, TheDevice, TheServices, TheSession, new_router
from shepherd.workspace_commands.schemas import NewExec

router = new_router("/api/sessions/{id}")


@router.post("/exec")
async def run_command(services: TheServices, session: TheSession, body: NewExec) -> ExecResult:
    return await services.command_runner.run(session, body)


@router.post(
    "/exec/stream",
    response_class=Response,
    responses={200: {"content": {json_lines.MEDIA_TYPE: {}}}},
)
async def stream_command(services: TheServices, session: TheSession, body: NewExec) -> Response:
    """Send `{output}` lines as the command prints, and then `{exitCode}`."""

    async def produce(send: json_lines.SendLine) -> None:
        runner = services.command_runner
        code = await runner.stream(session, body, lambda text: send({"output": text}))
        await send({"exitCode": code})

    return json_lines.JsonLines(produce)


@router.post("/shell")
async def start_shell(services: TheServices, session: TheSession) -> Ok:
    await services.command_runner.start_shell(session)
    return OK


@router.get("/services")
async def list_services(services: TheServices, session: TheSession) -> list[Service]:
    return await services.workspace_services.listed(session)


@router.post("/services/{name}/start")
async def start_service(services: TheServices, session: TheSession, name: str) -> Service:
    return await services.workspace_services.start(session, name)


@router.post("/services/{name}/stop")
async def stop_service(services: TheServices, session: TheSession, name: str) -> Service:
    return await services.workspace_services.stop(session, name)


@router.get("/services/{name}/log")
async def get_service_log(services: TheServices, session: TheSession, name: str) -> ServiceLog:
    return {"text": await services.workspace_services.log(session, name)}


@router.get("/previews")
async def list_previews(
    services: TheServices, session: TheSession, request: Request, device: TheDevice
) -> list[Preview]:
    """Each call makes new one-time links."""
    _ = session.own_workspace  # This refuses an external session.
    await services.listening_ports.refresh(session)
    public, asked = services.settings.public_url, str(request.base_url)
    # Behind a proxy the scheme is not known, and the host may have been rewritten.
    is_public = public and request.headers.get("referer", "").startswith(f"{public}/")
    return services.previews.listed(session, public if public and is_public else asked, device)
