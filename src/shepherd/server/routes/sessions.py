"""Routes that start, steer and end sessions."""

from typing import Annotated

from fastapi import Path, Request
from typing_extensions import TypedDict

from shepherd import schemas
from shepherd.domain import responses
from shepherd.domain.errors import WrongState
from shepherd.server.context import OK, Ok, TheCore, TheSession, new_router
from shepherd.sessions.registry import require_own_terminal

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
    core: TheCore, body: schemas.NewSession
) -> responses.ExternalSession | responses.Session:
    if body.external:
        auth = core.operator_token is not None
        external = await core.sessions.create_external(body.name, core.ingress_url, auth=auth)
        return body.report_ignored(external)
    return body.report_ignored(core.supervisor.shape(await core.sessions.create(body)))


@router.get("/sessions")
async def list_sessions(core: TheCore, archived: bool = False) -> list[responses.Session]:
    return [core.supervisor.shape(s) for s in core.supervisor.listed(with_archived=archived)]


@router.get("/sessions/{id}")
async def get_session(core: TheCore, session: TheSession) -> responses.Session:
    return core.supervisor.shape(session)


@router.delete("/sessions/{id}")
async def archive_session(core: TheCore, session: TheSession) -> Ok:
    await core.archive.archive(session)
    return OK


@router.post("/sessions/{id}/restore")
async def restore_session(core: TheCore, session: TheSession) -> responses.Session:
    await core.archive.restore(session)
    return core.supervisor.shape(session)


@router.post("/sessions/{id}/resume")
async def resume_session(core: TheCore, session: TheSession) -> responses.Session:
    await core.sessions.resume(session)
    return core.supervisor.shape(session)


@router.post("/sessions/{id}/snapshot")
async def take_snapshot(core: TheCore, session: TheSession) -> responses.Session:
    await core.sessions.snapshot(session)
    return core.supervisor.shape(session)


@router.post("/sessions/{id}/interrupt")
async def interrupt_session(core: TheCore, session: TheSession) -> Ok:
    await core.interrupts.interrupt(session)
    return OK


@router.post("/sessions/{id}/background-commands/{commandId}/stop")
async def stop_background_command(
    core: TheCore, session: TheSession, command_id: Annotated[str, Path(alias="commandId")]
) -> Ok:
    await core.background_commands.stop(session, command_id)
    return OK


@router.post("/sessions/{id}/rename")
async def rename_session(core: TheCore, session: TheSession, body: schemas.Rename) -> Renamed:
    await core.sessions.rename(session, body.name)
    return {"session": core.supervisor.shape(session)}


@router.post("/sessions/{id}/reply")
async def send_message(core: TheCore, session: TheSession, body: schemas.Reply) -> Queued:
    images = [core.images.path(session.id, image_id) for image_id in body.images]
    return {"ok": True, "messageId": (await core.outbox.send(session, body.text, images)).id}


@router.post("/sessions/{id}/images", status_code=201, openapi_extra={"requestBody": _IMAGE_BODY})
async def upload_image(core: TheCore, session: TheSession, request: Request) -> Uploaded:
    require_own_terminal(session)
    return {"id": core.images.save(session.id, await request.body())}


@router.get("/sessions/{id}/messages")
async def list_messages(core: TheCore, session: TheSession) -> list[responses.Message]:
    return core.outbox.listed(session)


@router.delete("/sessions/{id}/messages/{message_id}")
async def withdraw_message(
    core: TheCore, session: TheSession, message_id: str
) -> responses.Message:
    return (await core.outbox.withdraw(session, message_id)).shape()


@router.get("/sessions/{id}/screen")
async def get_screen(core: TheCore, session: TheSession) -> responses.ScreenText:
    if session.workspace is None:
        raise WrongState(f"{session.name} runs in a terminal of its own. Look there.")
    return await core.hosts.of(session).screen_text(session)


@router.post("/repos/relocate")
async def relocate_repo(core: TheCore, body: schemas.Relocation) -> responses.Relocated:
    return await core.relocation.relocate(body.repo_path, body.old_path)


@router.post("/broadcast")
async def broadcast(core: TheCore, body: schemas.NewBroadcast) -> responses.Broadcast:
    return await core.outbox.broadcast(body.text, body.ids)


@router.post("/halt")
async def halt(core: TheCore) -> Halted:
    halted, stopping = await core.interrupts.halt()
    return {"halted": halted, "stopping": stopping}


@router.get("/requests")
async def list_requests(core: TheCore) -> list[responses.Request]:
    return core.requests.listed()


@router.post("/requests/{id}/answer")
async def answer_request(core: TheCore, id: str, body: schemas.NewAnswer) -> Ok:
    await core.requests.answer(id, body)
    return OK
