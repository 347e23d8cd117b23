"""Runs Codex's app server and its terminal UI, and relays the JSON-RPC between them.

The app server talks only on its standard input and output, so there is no port through which an
agent could answer its own requests. The relay sees every message, and adds requests of its own.
"""

import asyncio
import itertools
import json
import socket
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from shepherd.domain.orders import Send
from shepherd.domain.responses import Json
from shepherd.providers.adapters.protocol import MAX_MESSAGE_BYTES, ControlSocket, Options, Sidecar
from shepherd.providers.adapters.reports import Reply, Report
from shepherd.providers.codex import command, requests
from shepherd.providers.codex.threads import Threads
from shepherd.system import proxies
from shepherd.system.folders import Folder

_TOKEN_VARIABLE = "SHEPHERD_CONTROL_TOKEN"
_OWN_ID = "shepherd-"
_EXIT_TIMEOUT_S = 3
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)
_SIGNALLED = 128
_LOST = "Codex no longer has the conversation, so this is a new one."
_READ_ONLY = (
    "Codex started read-only, its default in a repo that it does not trust. For new sessions, "
    "choose a permission mode, or run `codex` in the repo and trust it."
)


class _Hold(NamedTuple):
    number: int
    call_id: str


class Refused(Exception):
    """The app server has answered a request with an error."""


class Adapter:
    def __init__(self, sidecar: Sidecar, options: Json) -> None:
        self._sidecar, self._options = sidecar, msgspec.convert(options, Options)
        self._mode = command.MODES[self._options.mode] if self._options.mode else None
        self._threads = Threads(sidecar.report, sidecar.cwd)
        self._server: asyncio.StreamWriter | None = None
        self._numbers = itertools.count(1)
        self._calls: dict[str, asyncio.Future[Json]] = {}
        self._holds: dict[object, _Hold] = {}  # By the id of the app server's request.
        self._is_open = asyncio.Event()  # The first thread has been opened and set up.
        self._resumes = False

    async def run(self) -> int:
        sidecar = self._sidecar
        if self._options.was_prompted and not self._options.conversation_id:  # It was polled.
            config = Folder(command.home(sidecar.env), sidecar.sandboxed)
            self._options.conversation_id = command.latest_thread(config, sidecar.cwd)
        self._resumes = command.has_thread(sidecar.env, self._options.conversation_id)
        ours, theirs = socket.socketpair()  # A pipe could be opened again through /proc.
        with theirs:
            server = await sidecar.start(self._server_command, is_agent=True, stdio=theirs)
        reader, self._server = await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
        ui = await sidecar.start(self._ui_command, is_agent=False)
        sidecar.in_background(self._relay(reader))
        endings = [asyncio.ensure_future(process.wait()) for process in (ui, server)]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        has_failed = not endings[0].done()
        self._server.close()  # The app server then ends its commands, and exits.
        await ui.end()
        await asyncio.wait(endings, timeout=_EXIT_TIMEOUT_S)
        await server.end()
        code = await (server if has_failed else ui).wait()
        if has_failed and not self._threads.main and code < _SIGNALLED:
            sidecar.lose_channel(f"`codex app-server` exited with code {code} as it started")
            return await (await sidecar.start(self._command_without_server, is_agent=True)).wait()
        return code

    async def send(self, message: Send) -> None:
        await self._is_open.wait()
        parts: list[Json] = [{"type": "localImage", "path": path} for path in message.images]
        parts += [{"type": "text", "text": message.text}] if message.text else []
        params = {"threadId": self._threads.main, "clientUserMessageId": message.id, "input": parts}
        try:
            started = await self._call("turn/start", params)
        except Refused as error:
            why = f"Codex refused it: {error}"
            self._sidecar.report(Report("refusal", message_id=message.id, text=why))
        else:
            self._threads.expect_message(message.id, started["turn"]["id"])

    async def interrupt(self, with_subagents: bool) -> None:
        for thread_id, turn_id in list(self._threads.turns.items()):
            if with_subagents or thread_id == self._threads.main:
                with suppress(Refused):  # The turn has just ended.
                    await self._call("turn/interrupt", {"threadId": thread_id, "turnId": turn_id})
                    await self._end_commands(thread_id, turn_id)

    async def _end_commands(self, thread_id: str, turn_id: str) -> None:
        """Codex keeps the commands of an interrupted turn running, as background terminals."""
        thread = {"threadId": thread_id}
        for terminal in (await self._call("thread/backgroundTerminals/list", thread))["data"]:
            # One that has only just started has had no event yet.
            if self._threads.turn_of(terminal["itemId"]) in (turn_id, None):
                process = thread | {"processId": terminal["processId"]}
                await self._request("thread/backgroundTerminals/terminate", process)

    def _agent_flags(self, url: str) -> tuple[list[str], dict[str, str]]:
        """Return the flags and the environment of the process that calls the model."""
        flags, env = command.to_sidecar(url) if self._sidecar.sandboxed else [], self._sidecar.env
        if mcp := self._sidecar.mcp:
            flags += command.with_mcp_server(url + mcp.path)
            env = env | proxies.exempting_loopback(env) | {command.MCP_VARIABLE: mcp.token}
        return flags, env

    def _server_command(self, url: str) -> tuple[list[str], dict[str, str]]:
        flags, env = self._agent_flags(url)
        own = command.for_app_server(self._options.args)
        return [self._sidecar.executable, *own, *flags, "app-server"], env

    def _ui_command(self, url: str) -> tuple[list[str], dict[str, str]]:
        remote = ["--remote", url.replace("http", "ws", 1), "--remote-auth-token-env"]
        env = self._sidecar.env | proxies.exempting_loopback(self._sidecar.env)
        if self._sidecar.sandboxed:  # Its fetch of announcements would open a host request.
            env |= dict.fromkeys(proxies.EXEMPTIONS, "*")
        env[_TOKEN_VARIABLE] = self._sidecar.control_token
        return [*self._ui_start(), *remote, _TOKEN_VARIABLE], env

    def _command_without_server(self, url: str) -> tuple[list[str], dict[str, str]]:
        options, mode = self._options, self._mode
        flags, env = self._agent_flags(url)
        argv = [*self._ui_start(), "--no-daemon", *flags]
        if mode and mode.approval == "untrusted":  # The flag has no such policy.
            argv += ["--sandbox", "read-only", "--ask-for-approval", "on-request"]
        elif mode:
            argv += ["--sandbox", mode.sandbox, "--ask-for-approval", mode.approval]
        # Without the space, a prompt that starts with `!` would run as a shell command.
        return [*argv, *(["--", f" {options.prompt}"] if options.prompt else [])], env

    def _ui_start(self) -> list[str]:
        options = self._options
        argv = [self._sidecar.executable]
        argv += ["resume", str(options.conversation_id)] if self._resumes else []
        argv += ["--model", options.model] if options.model else []
        argv += command.override("model_reasoning_effort", options.effort) if options.effort else []
        return [*argv, *options.args]

    async def _relay(self, server: asyncio.StreamReader) -> None:
        ui = await self._sidecar.accept_control()
        self._sidecar.in_background(self._relay_from_ui(ui))
        with suppress(OSError):
            while line := (await server.readline()).decode(errors="replace").strip():
                if self._take_from_server(line):
                    await ui.send(line)

    async def _relay_from_ui(self, ui: ControlSocket) -> None:
        async for text in ui.messages():
            message = json.loads(text)
            if "method" not in message:  # The user has answered in the terminal.
                self._note_result(message)
                self._close(message.get("id"), answered=False)
            elif message["method"] in ("thread/start", "thread/resume", "thread/fork"):
                message["params"] |= self._thread_settings(message["method"], message["params"])
            self._write(message)

    def _thread_settings(self, method: str, asked: Json) -> Json:
        """The UI takes no flags for these when it resumes, and has none for one of the policies."""
        if asked.get("ephemeral"):
            return {}
        # The folder may have moved. Given one for a new thread, Codex would mark it as trusted.
        is_own = method == "thread/resume" and not self._threads.main
        settings: Json = {"cwd": str(self._sidecar.cwd)} if is_own else {}
        if self._sidecar.sandboxed:
            settings["modelProvider"] = command.PRIVATE_PROVIDER
        if mode := self._mode:
            settings |= {"sandbox": mode.sandbox, "approvalPolicy": mode.approval}
            settings |= {"permissions": None, "approvalsReviewer": "user"}
        return settings

    def _take_from_server(self, line: str) -> bool:
        """Say whether the message is for the UI too."""
        try:
            message = json.loads(line)
            if "method" in message and "id" in message:
                self._take_request(message)
            elif message.get("method") == "serverRequest/resolved":
                self._close(message["params"]["requestId"], answered=False)
            elif "method" in message:
                self._threads.take(message["method"], message.get("params") or {})
            elif call := self._calls.pop(message["id"], None):
                call.set_result(message)
                return False
            elif isinstance(result := message.get("result"), dict) and "sandbox" in result:
                self._thread_opened(result)
        except _MALFORMED as error:
            self._sidecar.lose_channel(f"Codex sent an event in an unknown form ({error!r})")
        return True

    def _thread_opened(self, result: Json) -> None:
        is_first = not self._threads.main
        is_lost = is_first and self._options.was_prompted and not self._resumes
        notes = [_LOST] if is_lost else []
        if is_first and result["sandbox"]["type"] == "readOnly":
            notes.append(_READ_ONLY)
        self._threads.opened(result, " ".join(notes))
        if is_first and self._threads.main:
            self._sidecar.in_background(self._begin(result["model"]))

    async def _begin(self, model: str) -> None:
        options, thread = self._options, {"threadId": self._threads.main}
        if options.mode == "plan" and not options.was_prompted:
            mode = {
                "mode": "plan",
                "settings": {"model": model, "reasoning_effort": options.effort},
            }
            await self._call("thread/settings/update", thread | {"collaborationMode": mode})
        if options.prompt:
            parts = [{"type": "text", "text": options.prompt}]
            try:
                await self._call("turn/start", thread | {"input": parts})
            except Refused as error:
                self._threads.fail(f"Codex refused the prompt: {error}")
        self._is_open.set()

    def _take_request(self, message: Json) -> None:
        params = message.get("params") or {}
        item = self._threads.items.get(params.get("itemId", ""), {})
        if report := requests.describe(message["method"], params, item, self._sidecar.cwd):
            report = self._threads.attributed(report, params["threadId"])
            number = self._sidecar.ask(report, partial(self._answer, message))
            self._holds[message["id"]] = _Hold(number, report.call_id)

    def _answer(self, request: Json, reply: Reply) -> None:
        params = request["params"]
        if reply.message:  # An answer has no place for a reason, so it joins the turn as a prompt.
            parts = [{"type": "text", "text": f"I said no: {reply.message}"}]
            steer = {"threadId": params["threadId"], "expectedTurnId": params["turnId"]}
            self._request("turn/steer", steer | {"input": parts})
        response = {"id": request["id"], "result": requests.result(request, reply)}
        self._note_result(response)
        self._close(request["id"], answered=True)
        self._write(response)

    def _note_result(self, response: Json) -> None:
        """No event says that a command has begun to run once it is approved."""
        if (held := self._holds.get(response.get("id"))) and requests.is_approval(response):
            self._threads.launched.add(held.call_id)

    def _close(self, request_id: object, *, answered: bool) -> None:
        if held := self._holds.pop(request_id, None):
            self._sidecar.close(held.number, answered=answered)

    async def _call(self, method: str, params: Json) -> Json:
        response = await self._request(method, params)
        if "error" in response:
            raise Refused(response["error"].get("message"))
        return dict(response["result"])

    def _request(self, method: str, params: Json) -> asyncio.Future[Json]:
        number = f"{_OWN_ID}{next(self._numbers)}"
        self._calls[number] = asyncio.get_running_loop().create_future()
        self._write({"id": number, "method": method, "params": params})
        return self._calls[number]

    def _write(self, message: Json) -> None:
        if self._server and not self._server.is_closing():
            self._server.write(json.dumps(message).encode() + b"\n")
