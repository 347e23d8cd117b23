"""Routes that start, steer and end sessions."""

from typing import Annotated

from fastapi import Path, Request
from typing_extensions import TypedDict

from shepherd.domain import responses
from shepherd.domain.errors import WrongState
from shepherd.domain.holds import hold_code
from shepherd.server.context import OK, IsRestricted, Ok, TheServices, TheSession, new_router
from shepherd.sessions.registry import require_own_terminal
from shepherd.sessions.schemas import NewBroadcast, NewEnvironment, NewSession, Rename, Reply

router = new_router("/api")

_IMAGE_BODY = {"content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}


class Renamed(TypedDict):
    session: responses.Session


class Queued(Ok):
    messageId: str


class Uploaded(TypedDict):
    id: str


class Halted(TypedDict):
    halted: int
    stopping: list[str]


@router.post("/sessions", status_code=201)
async def create_session(
    services: TheServices, body: NewSession, is_restricted: IsRestricted
) -> responses.ExternalSession | responses.Session:
    if is_restricted:
        await services.submissions.restrict_start(body)
    if body.external:
        auth = services.operator_token is not None
        external = await services.sessions.create_external(body, services.ingress_url, auth=auth)
        return body.report_ignored(external)
    existing = await services.existing_work.capture(body)
    session = await services.sessions.create(body, existing=existing)
    return body.report_ignored(services.registry.response(session))


@router.get("/sessions")
async def list_sessions(services: TheServices, archived: bool = False) -> list[responses.Session]:
    return [services.registry.response(s) for s in services.registry.listed(with_archived=archived)]


@router.get("/holds")
async def list_holds(services: TheServices) -> dict[str, responses.Hold]:
    """Say why each session that needs the user does so."""
    landing = {each.session_id for each in services.landings.all.values() if each.is_active}
    codes = {s.id: hold_code(s, is_landing=s.id in landing) for s in services.registry.listed()}
    return {session_id: {"code": code} for session_id, code in codes.items() if code}


@router.get("/sessions/{id}")
async def get_session(services: TheServices, session: TheSession) -> responses.Session:
    return services.registry.response(session)


@router.delete("/sessions/{id}")
async def archive_session(services: TheServices, session: TheSession) -> Ok:
    await services.archive.archive(session)
    return OK


@router.post("/sessions/{id}/restore")
async def restore_session(services: TheServices, session: TheSession) -> responses.Session:
    await services.archive.restore(session)
    return services.registry.response(session)


@router.post("/sessions/{id}/resume")
async def resume_session(
    services: TheServices, session: TheSession, setup: bool = False
) -> responses.Session:
    """With `setup`, the repo's set-up command runs again before the agent starts."""
    if session.state.asleep and not setup:
        await services.sleep.wake(session)
    else:
        await services.sessions.resume(session, with_setup=setup)
    return services.registry.response(session)


@router.post("/sessions/{id}/sleep")
async def sleep_session(services: TheServices, session: TheSession) -> responses.Session:
    """End a finished agent's process. Its status stays, and a message or its terminal wakes it."""
    await services.sleep.sleep(session)
    return services.registry.response(session)


@router.post("/sessions/{id}/wake")
async def wake_session(services: TheServices, session: TheSession) -> responses.Session:
    """An agent that is awake is left as it is."""
    await services.sleep.wake(session)
    return services.registry.response(session)


@router.put("/sessions/{id}/environment")
async def set_environment(services: TheServices, session: TheSession, body: NewEnvironment) -> Ok:
    """With `merge`, only the given variables change."""
    await services.sessions.set_environment(session, body)
    return OK


@router.post("/sessions/{id}/snapshot")
async def take_snapshot(services: TheServices, session: TheSession) -> responses.Session:
    await services.sessions.snapshot(session)
    return services.registry.response(session)


@router.post("/sessions/{id}/interrupt")
async def interrupt_session(services: TheServices, session: TheSession) -> Ok:
    await services.interrupts.interrupt(session)
    return OK


@router.post("/sessions/{id}/background-commands/{commandId}/stop")
async def stop_background_command(
    services: TheServices, session: TheSession, command_id: Annotated[str, Path(alias="commandId")]
) -> Ok:
    await services.background_commands.stop(session, command_id)
    return OK


@router.post("/sessions/{id}/rename")
async def rename_session(services: TheServices, session: TheSession, body: Rename) -> Renamed:
    await services.sessions.rename(session, body.name)
    return {"session": services.registry.response(session)}


@router.post("/sessions/{id}/reply")
async def send_message(
    services: TheServices, session: TheSession, body: Reply, is_restricted: IsRestricted
) -> Queued:
    if is_restricted:
        body.text = await services.submissions.restrict_message(session, body.text)
    images = [services.images.path(session.id, image_id) for image_id in body.images]
    return {"ok": True, "messageId": (await services.outbox.send(session, body.text, images)).id}


@router.post("/sessions/{id}/images", status_code=201, openapi_extra={"requestBody": _IMAGE_BODY})
async def upload_image(services: TheServices, session: TheSession, request: Request) -> Uploaded:
    require_own_terminal(session)
    return {"id": services.images.save(session.id, await request.body())}


@router.get("/sessions/{id}/messages")
async def list_messages(services: TheServices, session: TheSession) -> list[responses.Message]:
    return services.outbox.listed(session)


@router.delete("/sessions/{id}/messages/{message_id}")
async def withdraw_message(
    services: TheServices, session: TheSession, message_id: str
) -> responses.Message:
    return (await services.outbox.withdraw(session, message_id)).response()


@router.get("/sessions/{id}/screen")
async def get_screen(services: TheServices, session: TheSession) -> responses.ScreenText:
    if session.workspace is None:
        raise WrongState(f"{session.name} runs in a terminal of its own. Look there.")
    return await services.hosts.of(session).screen_text(session)


@router.post("/broadcast")
async def broadcast(services: TheServices, body: NewBroadcast) -> responses.Broadcast:
    return await services.outbox.broadcast(body.text, body.ids)


@router.post("/halt")
async def halt(services: TheServices) -> Halted:
    halted, stopping = await services.interrupts.halt()
    return {"halted": halted, "stopping": stopping}
